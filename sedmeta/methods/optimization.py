"""From a method's gradients to steps of its optimisers and schedulers."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import torch
from lightning import LightningModule
from lightning.pytorch.cli import LRSchedulerCallable, OptimizerCallable
from lightning.pytorch.trainer import call
from lightning.pytorch.utilities.model_helpers import is_overridden
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.optim import LBFGS, Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from sedmeta.algorithms.schedules import FactorSchedule
from sedmeta.core.errors import SedmetaError, require, require_at_least, some_of
from sedmeta.core.module_config import UNRECORDED
from sedmeta.models.parts import parameters_of
from sedmeta.ops.precision import full_precision

if TYPE_CHECKING:
    from sedmeta.methods.base import Method

OptimizerChoice = Literal["adam", "radam"] | OptimizerCallable | None
_BY_NAME: dict[str, Callable[..., Optimizer]] = {
    "adam": functools.partial(torch.optim.Adam, fused=True),
    "radam": functools.partial(torch.optim.RAdam, foreach=True),
}
_AUTOMATIC_HOOKS = ("optimizer_step", "optimizer_zero_grad", "configure_gradient_clipping")
_LOSS = ""  # its key among the accumulated gradients, which no parameter has


@dataclass
class Optimization:
    """The options are those of `Method`."""

    optimizer: OptimizerChoice
    scheduler: LRSchedulerCallable | None
    scheduler_interval: Literal["step", "epoch"]
    part_rates: dict[str, float]
    frozen_steps: dict[str, int]
    gradient_clip: float | None
    accumulate: int
    pending: int = 0  # batches since the last optimiser step
    sums: dict[str, Tensor] = field(default_factory=dict)  # their gradients, by parameter
    resumed_groups: list[list[str]] | None = None
    built: int | None = None  # the `id` of the optimiser that `configure` made

    def __post_init__(self) -> None:
        require_at_least(0, gradient_clip=self.gradient_clip)
        require_at_least(0, **{f"part_rates.{k}": v for k, v in self.part_rates.items()})
        require_at_least(0, **{f"frozen_steps.{k}": v for k, v in self.frozen_steps.items()})
        require_at_least(1, accumulate=self.accumulate)
        require(
            self.scheduler or self.scheduler_interval == "step",
            "scheduler_interval needs a scheduler: the built-in schedule moves at every step.",
        )
        for name, value in {"optimizer": self.optimizer, "scheduler": self.scheduler}.items():
            is_named = name == "optimizer" and isinstance(value, str) and value in _BY_NAME
            require(
                value is None or callable(value) or is_named or value == UNRECORDED,
                f"The {name} must be a class, a functools.partial of one or a function that makes "
                f"one{', or adam or radam' * (name == 'optimizer')}, not {value!r}.",
            )

    def configure(self, model: Method) -> OptimizerLRScheduler:
        """One optimiser with a group for each part that has its own rate, and its scheduler."""
        for name, value in {"optimizer": self.optimizer, "scheduler": self.scheduler}.items():
            require(
                value != UNRECORDED,
                f"A checkpoint cannot hold this run's {name}. To train on, give it again, as in "
                f"{type(model).__name__}.load_from_checkpoint(path, {name}=...).",
            )
        make: Any = self.optimizer or model.default_optimizer
        make = _BY_NAME[make] if isinstance(make, str) else make
        takes_rate = isinstance(make, type) or "lr" not in getattr(make, "keywords", ["lr"])
        rate = {"lr": model.learning_rate} if takes_rate else {}
        try:
            optimizer = make(self._groups(model), **rate)
            scheduler = (
                self.scheduler(optimizer)
                if self.scheduler
                else FactorSchedule(optimizer, model.rate_factor)
            )
        except (TypeError, ValueError) as error:
            raise SedmetaError(f"The optimizer or scheduler cannot be built: {error}") from error
        self.built = id(optimizer)
        schedule: Any = {"scheduler": scheduler, "interval": self.scheduler_interval}
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def _groups(self, model: Method, among: Iterable[Tensor] | None = None) -> list[dict]:
        if among is None and self.resumed_groups:  # their rates come with the optimiser's state
            return [{"params": [*map(model.get_parameter, own)]} for own in self.resumed_groups]
        # A layer's own rate wins over the backbone's.
        parts = {
            parameter: part
            for part in sorted(self.part_rates, key=len)
            for parameter in parameters_of(model, part)
        }
        groups: dict[str | None, list[Tensor]] = {None: [], "head": []}
        for parameter in model.trainable if among is None else among:
            groups.setdefault(parts.get(parameter), []).append(parameter)  # type: ignore[call-overload]
        return [
            {"params": own} | ({"name": part, "lr": self.part_rates[part]} if part else {})
            for part, own in groups.items()
            if own
        ]

    def follow_thawing(self, model: Method) -> None:
        """Give our own optimiser the parameters that have become trainable without joining it."""
        for optimizer in model.trainer.optimizers:
            held = {p for group in optimizer.param_groups for p in group["params"]}
            thawed = [parameter for parameter in model.trainable if parameter not in held]
            if id(optimizer) != self.built or not thawed:
                continue
            require(
                self.scheduler is None,
                "Parameters were unfrozen, and the scheduler takes no new ones. Use frozen_steps.",
            )
            factor = model.rate_factor(model.global_step)
            for group in self._groups(model, thawed):
                rate = group.get("lr", optimizer.defaults["lr"])
                optimizer.add_param_group(group | {"lr": rate * factor})

    def frozen_now(self, model: Method) -> frozenset[int]:
        """The `id` of each parameter that `frozen_steps` holds still at this step."""
        parts = [part for part, steps in self.frozen_steps.items() if model.global_step < steps]
        return frozenset(id(p) for part in parts for p in parameters_of(model, part))

    def accumulated(
        self, model: Method, gradients: dict[Tensor, Tensor], loss: Tensor
    ) -> tuple[dict[Tensor, Tensor], Tensor] | None:
        """The mean gradients and loss, at every `accumulate`-th call."""
        if self.accumulate == 1:
            return gradients, loss
        names: dict[Tensor, str] = {p: name for name, p in model.named_parameters()}
        for name, values in ({names[p]: g for p, g in gradients.items()} | {_LOSS: loss}).items():
            share = values / self.accumulate
            self.sums[name] = share + self.sums[name].to(share) if name in self.sums else share
        self.pending += 1
        if self.pending < self.accumulate:
            return None
        sums, self.sums, self.pending = self.sums, {}, 0
        return {parameter: sums[names[parameter]] for parameter in gradients}, sums[_LOSS]

    def step(
        self, model: Method, gradients: Mapping[Tensor, Tensor], loss: Tensor, measure: bool
    ) -> dict[str, Tensor | float]:
        """Clip, and step each optimiser. If asked to `measure`, give the rates and the norm."""
        trainer, frozen = model.trainer, self.frozen_now(model)
        groups = [group for optimizer in trainer.optimizers for group in optimizer.param_groups]
        parameters = [parameter for group in groups for parameter in group["params"]]
        for optimizer in trainer.optimizers:
            _call_hook(model, "on_before_zero_grad", optimizer)
        _call_hook(model, "on_before_backward", loss)
        for parameter in parameters:
            is_held = id(parameter) in frozen or not parameter.requires_grad
            parameter.grad = None if is_held else gradients.get(parameter)
        _call_hook(model, "on_after_backward")
        values: dict[str, Tensor | float] = {}
        if measure or self.gradient_clip:
            norm = nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
            values = {"learning_rate": groups[0]["lr"], "gradient_norm": norm}
            for index, group in enumerate(groups[1:], 1):
                values[f"learning_rate/{group.get('name', index)}"] = group["lr"]
            if self.gradient_clip:
                nn.utils.clip_grads_with_norm_(parameters, self.gradient_clip, norm)
        with full_precision(model.device):
            # Lightning counts each step of its wrappers, and this is one step of the run.
            trainer.strategy._lightning_optimizers[0].step()
            for optimizer in trainer.optimizers[1:]:
                trainer.strategy.optimizer_step(optimizer, lambda: None)
        return values

    def state_dict(self, model: Method) -> dict[str, Any]:
        """What a resume needs besides the optimiser's own state."""
        names = {parameter: name for name, parameter in model.named_parameters()}
        own = [optimizer for optimizer in model.trainer.optimizers if id(optimizer) == self.built]
        groups = [[names[p] for p in group["params"]] for o in own for group in o.param_groups]
        return {"groups": groups, "pending": self.pending, "sums": self.sums}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Undo `state_dict`. An empty `state` starts afresh."""
        self.resumed_groups = state.get("groups")
        self.pending, self.sums = state.get("pending", 0), dict(state.get("sums", {}))


def _call_hook(model: Method, name: str, *arguments: object) -> None:
    """Lightning calls these from `backward`, which a method's own gradient does not go through."""
    call._call_callback_hooks(model.trainer, name, *arguments)
    call._call_lightning_module_hook(model.trainer, name, *arguments)


def require_steppable(model: Method) -> None:
    """Refuse hooks, optimisers and schedulers that would not do what their user expects."""
    trainer = model.trainer
    unused = [name for name in _AUTOMATIC_HOOKS if is_overridden(name, model, LightningModule)]
    require(
        not unused,
        f"Under manual optimisation, nothing calls {some_of(unused)}. Use gradient_clip, "
        "on_before_optimizer_step or after_optimizer_step.",
    )
    require(
        not any(isinstance(optimizer, LBFGS) for optimizer in trainer.optimizers),
        "LBFGS is not supported: it evaluates the loss again within a step.",
    )
    for config in trainer.lr_scheduler_configs:
        scheduler = config.scheduler
        if isinstance(scheduler, ReduceLROnPlateau) and not hasattr(scheduler, "monitor"):
            require(
                scheduler.mode == model.monitor_mode,
                f"ReduceLROnPlateau follows {model.monitor}: give it mode {model.monitor_mode}.",
            )


def step_schedulers(model: Method, interval: str, count: int) -> None:
    """Those of this `interval`, which has now passed `count` times."""
    for config in model.trainer.lr_scheduler_configs:
        is_due = config.interval == interval and count % config.frequency == 0
        if is_due and not isinstance(config.scheduler, ReduceLROnPlateau):
            model.lr_scheduler_step(config.scheduler, None)


def step_plateau_schedulers(model: Method) -> None:
    """After a validation."""
    for config in model.trainer.lr_scheduler_configs:
        if isinstance(scheduler := config.scheduler, ReduceLROnPlateau):
            value = model.latest(getattr(scheduler, "monitor", model.monitor))
            model.lr_scheduler_step(scheduler, value)
