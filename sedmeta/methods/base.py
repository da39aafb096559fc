"""The training step that every method shares."""

import logging
import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import torch
from lightning import Callback
from lightning.pytorch.cli import LRSchedulerCallable
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from sedmeta.algorithms.schedules import cosine_decay
from sedmeta.audio.frontend import FrontEnd
from sedmeta.callbacks.supported import require_supported
from sedmeta.checkpoints.reading import Checkpoint
from sedmeta.core.errors import require, require_at_least, some_of
from sedmeta.core.module_config import describe
from sedmeta.methods.lifecycle import MethodLifecycle
from sedmeta.methods.optimization import (
    Optimization,
    OptimizerChoice,
    require_steppable,
    step_schedulers,
)
from sedmeta.methods.reporting import ReportingModel
from sedmeta.models.parts import parameters_of, require_no_weights
from sedmeta.ops.precision import differentiate, full_precision
from sedmeta.ops.randomness import seeded
from sedmeta.ops.ranks import sum_over_ranks

log = logging.getLogger(__name__)


class Gradient(NamedTuple):
    """What a method makes of one batch. It is the same on every rank."""

    parameters: list[nn.Parameter]
    flat: Tensor  # all their gradients, end to end
    loss: Tensor
    logged: Mapping[str, Tensor | float]  # numbers, and vectors for histograms


class Method(ReportingModel):
    """A method computes its own gradient, from `losses` or in `gradient`; this class does the rest.

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: From waveforms to the backbone's features.
        learning_rate: The optimiser's, before the schedule.
        optimizer: Any of torch's kind, or adam or radam. By default the method's own.
        scheduler: Any of torch's kind, in place of the method's own schedule.
        scheduler_interval: How often that scheduler steps.
        part_rates: Learning rates of their own for `head`, `backbone` or `backbone.LAYER`.
        frozen_steps: For such parts, the number of steps before they start to train.
        gradient_clip: The largest norm of the gradient.
        accumulate: Batches whose mean gradient makes one optimiser step.
        monitor: The metric that picks the best checkpoint, in place of the method's own.
        monitor_mode: Whether its best value is the highest or the lowest. By default the lowest
            only if its name ends in loss.
        augmentation: From training features `(clips, bands, frames)` and their targets to both.
    """

    default_optimizer: Any = "adam"

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd,
        learning_rate: float = 1e-3,
        optimizer: OptimizerChoice = None,
        scheduler: LRSchedulerCallable | None = None,
        scheduler_interval: Literal["step", "epoch"] = "step",
        part_rates: dict[str, float] | None = None,
        frozen_steps: dict[str, int] | None = None,
        gradient_clip: float | None = None,
        accumulate: int = 1,
        monitor: str | None = None,
        monitor_mode: Literal["max", "min"] | None = None,
        augmentation: nn.Module | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, monitor, monitor_mode, **kwargs)
        require_at_least(0, learning_rate=learning_rate)
        self.automatic_optimization, self.learning_rate = False, learning_rate
        schedule = optimizer, scheduler, scheduler_interval
        self.optimization = Optimization(
            *schedule, part_rates or {}, frozen_steps or {}, gradient_clip, accumulate
        )
        self.accumulate = accumulate
        self.augmentation = augmentation
        require_no_weights(augmentation=augmentation)
        self._step_is_for: object = None

    # What a method defines

    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Named errors, each `(this rank's clips or tasks, ...)`. The loss is their means' sum."""
        raise NotImplementedError(f"{type(self).__name__} must define losses or gradient.")

    def gradient(self, batch: Any) -> Gradient:
        """By default that of `losses`, with each mean taken over all ranks."""
        errors, parameters = self.losses(batch), self.trainable
        require(
            isinstance(errors, dict) and all(own.dim() for own in errors.values()),
            f"{type(self).__name__}.losses must give a dict of tensors with a row for each clip "
            "or task, so that several ranks can share the mean. Use reduction='none'.",
        )
        counts = torch.stack([own.new_full((), own.numel()) for own in errors.values()])
        sums = torch.stack([own.sum() for own in errors.values()])
        means = sums / sum_over_ranks(counts).clamp(min=1)
        parts = [part.flatten() for part in differentiate(means.sum(), parameters)]
        total = sum_over_ranks(torch.cat([*parts, means.detach().to(parts[0].dtype)]))
        flat, means = total.split([len(total) - len(errors), len(errors)])
        named = {f"train/{name}_loss": mean for name, mean in zip(errors, means, strict=True)}
        return Gradient(parameters, flat, means.sum(), named if len(named) > 1 else {})

    def rate_factor(self, step: int) -> float:
        """The built-in schedule, as a factor on each learning rate. By default a cosine."""
        return cosine_decay(step, self.total_steps)

    def augment(self, augmentation: nn.Module, batch: Any) -> Any:
        """The training batch after the user's `augmentation`."""
        raise NotImplementedError

    def prepare_step(self) -> None:
        """Called before the first step, and again whenever what is trainable has changed."""

    def forget_step(self) -> None:
        """Drop what `prepare_step` made."""
        self._step_is_for = None

    def after_optimizer_step(self) -> None:
        """Called once the weights have moved, and before any callback sees them."""

    # What it can rely on

    @property
    def trainable(self) -> list[nn.Parameter]:
        """The parameters that require a gradient now."""
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    @property
    def batches_completed(self) -> int:
        """Batches, dropout and augmentation are functions of this and the seed."""
        return self.global_step * self.accumulate + self.optimization.pending

    @property
    def total_steps(self) -> int:
        """The optimiser steps of the whole run."""
        trainer = self.trainer
        steps = math.inf if trainer.max_steps == -1 else trainer.max_steps
        if trainer.max_epochs not in (None, -1):
            _ = trainer.estimated_stepping_batches  # it has the epoch's batches counted
            batches = max(1, trainer.max_epochs) * trainer.num_training_batches
            steps = min(steps, batches // self.accumulate)
        require(steps < math.inf, "Give max_steps or max_epochs: the schedules span the run.")
        return max(1, int(steps))

    @property
    def may_capture(self) -> bool:
        """Whether the backbone and the user allow a step to be replayed as a CUDA graph."""
        return self.fast_paths.enabled and getattr(self.backbone, "capturable", False)

    @property
    def report_is_due(self) -> bool:
        """Whether the step just taken is one to log. Only those wait for the device."""
        return not self.optimization.pending and self._is_logged(self.global_step)

    def _is_logged(self, step: int) -> bool:
        interval = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        return bool(interval and step % interval == 0) or step in (1, self.total_steps)

    # Lightning's hooks

    def configure_callbacks(self) -> list[Callback]:
        """None, but for one that must come before the user's."""
        require_supported(self.trainer)
        require(
            self._compiler_ctx is None, "torch.compile cannot take a whole method. Leave it out."
        )
        own = self.trainer.callbacks  # type: ignore[attr-defined]
        if not any(isinstance(callback, MethodLifecycle) for callback in own):
            own.insert(0, MethodLifecycle())
        return []

    def setup(self, stage: str) -> None:
        """Size the method to its data, if that has not happened yet."""
        self.meet_data(stage)

    def meet_data(self, stage: str) -> None:
        """Get ready for a Trainer's call. Before `fit`, other classes give a new head."""
        describe(self)  # a fault in it should not wait for the first checkpoint
        super().meet_data(stage)
        if stage == "fit":
            self.optimization.load_state_dict({})
            for part in (*self.optimization.part_rates, *self.optimization.frozen_steps):
                parameters_of(self, part)
            require(self.trainable, "Every parameter is frozen, so there is nothing to train.")

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """The optimiser and scheduler of the constructor's arguments. A subclass may give any."""
        return self.optimization.configure(self)

    def training_step(self, batch: Any, batch_idx: int = 0) -> Tensor:
        """Take the batch's gradient, and if it is time, one optimiser step. Returns the loss."""
        self._align_lightnings_step()
        self._follow_changes()
        if self.augmentation is not None:
            seed = seeded(self.device, "augmentation plug-in", self.batches_completed)
            with seed, torch.no_grad(), full_precision(self.device):
                batch = self.augment(self.augmentation, batch)
        with seeded(self.device, "dropout", self.batches_completed, self.global_rank):
            parameters, flat, loss, logged = self.gradient(batch)
        parts = flat.split([parameter.numel() for parameter in parameters])
        gradients: dict[Tensor, Tensor] = {
            p: part.view(p.shape) for p, part in zip(parameters, parts, strict=True)
        }
        if self.batches_completed == 0:
            self._warn_of_unreached(gradients)
        if due := self.optimization.accumulated(self, gradients, loss):
            (gradients, loss), is_logged = due, self._is_logged(self.global_step + 1)
            measured = self.optimization.step(self, gradients, loss, is_logged)
            step_schedulers(self, "step", self.global_step)
            self.after_optimizer_step()
            if is_logged:
                named = {f"train/{name}": value for name, value in measured.items()}
                self.report({"train/loss": loss, **named, **logged})
        if self.trainer.is_last_batch:
            step_schedulers(self, "epoch", self.current_epoch + 1)
        return loss

    def _align_lightnings_step(self) -> None:
        # Otherwise ModelCheckpoint names its files after the last validation's step...
        self.trainer.callback_metrics.pop("step", None)
        # ...and `self.log` and the monitors count batches, where we count optimiser steps.
        self.trainer.fit_loop.epoch_loop._batches_that_stepped = self.global_step

    def _follow_changes(self) -> None:
        """A callback may have frozen or thawed parameters, or moved them, since the last step."""
        self.modes.follow_freezing(self.optimization.frozen_now(self))
        state = (
            [(parameter.requires_grad, parameter.data_ptr()) for parameter in self.parameters()],
            [layer.training for layer in self.backbone.modules()],
        )
        if state != self._step_is_for:
            self._step_is_for = state
            require_steppable(self)
            self.optimization.follow_thawing(self)
            self.fast_paths.check_again()
            self.prepare_step()

    def _warn_of_unreached(self, gradients: Mapping[Tensor, Tensor]) -> None:
        names = [n for n, p in self.named_parameters() if p.requires_grad and p not in gradients]
        if names and self.trainer.is_global_zero:
            log.warning(f"This method's gradient does not reach {some_of(names)}.")

    def on_save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Add all that rebuilds the model and resumes its training."""
        super().on_save_checkpoint(checkpoint)
        if "optimizer_states" in checkpoint:
            checkpoint["sedmeta"]["optimization"] = self.optimization.state_dict(self)

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Undo `on_save_checkpoint`."""
        super().on_load_checkpoint(checkpoint)
        self.optimization.load_state_dict(checkpoint["sedmeta"].get("optimization", {}))
