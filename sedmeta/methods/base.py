"""What every method shares: sizing from the data, the optimiser step, logging, the checkpoint."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import torch
from lightning import LightningModule
from torch import Tensor, nn

from sedmeta import __version__
from sedmeta._utils.seeds import generator, run_seed
from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.contract import OutputShape, measure, settle_modes
from sedmeta.core.batches import DataSource, DataSummary
from sedmeta.core.errors import require
from sedmeta.core.module_config import describe

CHECKPOINT_FORMAT = 2
_PRECISIONS = ("bf16-mixed", "32-true", "64-true")


class Method(LightningModule):
    """A method computes its own gradient, the same on every rank, and takes one step a batch."""

    task = "anything"
    parts: tuple[nn.Module, ...]
    """The backbone first. A tuple, so that they are registered only where `size_to` puts them."""
    monitor: str
    """The validation metric that picks the best checkpoint; higher is better."""

    def __init__(self, frontend: FrontEnd) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.frontend = frontend
        self.summary: DataSummary | None = None

    @property
    def trained_backbone(self) -> nn.Module:
        return self.parts[0]

    def size_to(self, summary: DataSummary) -> None:
        """Build the parts whose size depends on the data."""
        self.summary = summary

    def write_test_outputs(self, folder: Path) -> None:
        """Whatever the last test produced besides its metrics."""

    def learning_rate_at(self, step: int) -> float:
        raise NotImplementedError

    def silent_features(self) -> Tensor:
        """`(bands, frames)` of a clip of the training length."""
        assert self.summary is not None
        samples = round(self.summary.seconds * self.frontend.sample_rate)
        # During `setup`, `self.device` is where the weights are going, and not where they are.
        like = next(itertools.chain(self.frontend.buffers(), self.parameters()), torch.zeros(0))
        with torch.no_grad():
            return self.frontend.of_clip(torch.zeros(0, device=like.device), samples)

    def try_backbone(self, backbone: nn.Module) -> OutputShape:
        settle_modes(backbone)
        return measure(backbone, *self.silent_features().shape)

    def network_input(self, features: Tensor) -> Tensor:
        return self.frontend.normalise(features.to(self.dtype))

    def setup(self, stage: str) -> None:
        require(
            self.trainer.precision in _PRECISIONS,
            f"The precision {self.trainer.precision} is not supported. Use bf16-mixed, 32 or 64.",
        )
        self.blueprint = describe(self)  # a fault in it should not wait for the first checkpoint
        if self.summary is None:
            data = cast(DataSource, self.trainer.datamodule)  # type: ignore[attr-defined]
            require(data is not None, "Pass a data module: the model sizes itself from it.")
            self.frontend.calibrate(data.training_sample())
            with torch.random.fork_rng([]):  # DDP has reseeded by now, and one process has not
                torch.default_generator.manual_seed(
                    int(generator("head", run_seed()).integers(2**63))
                )
                self.size_to(data.summary())
        # Lightning would do this only after restoring a checkpoint, which rounds float64 weights.
        self.trainer.precision_plugin.convert_module(self)

    def on_train_start(self) -> None:
        self.total_steps = int(self.trainer.estimated_stepping_batches)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        # Dropout too is a function of the step, so a resumed run needs no generator's state.
        rng = generator("dropout", run_seed(), self.global_step, self.global_rank)
        seed = int(rng.integers(2**63))
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def take_step(self, parameters: Sequence[Tensor], gradient: Tensor) -> None:
        """One optimiser step along a flat `gradient` of all `parameters`."""
        parts = gradient.split([parameter.numel() for parameter in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.grad = part.view(parameter.shape)
        optimiser: Any = self.optimizers()
        for group in optimiser.param_groups:
            group["lr"] = self.learning_rate_at(self.global_step)
        optimiser.step()

    @property
    def report_is_due(self) -> bool:
        """Whether the step just taken is one to log. Only those wait for the device."""
        interval = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        return self.global_step % interval == 0 or self.global_step in (1, self.total_steps)

    def report_training(self, loss: Tensor, values: Mapping[str, Tensor | float]) -> None:
        require(
            loss.isfinite(),
            f"The loss is {float(loss)} at step {self.global_step}, so training stopped. The last "
            "checkpoint is untouched. Try lower learning rates, or --trainer.precision 32.",
        )
        rate = self.learning_rate_at(self.global_step - 1)
        self.report({"train/loss": loss, "train/learning_rate": rate, **values})

    def report(self, values: Mapping[str, Tensor | float]) -> None:
        """Log at the optimiser's step, which stays right after a resume."""
        numbers = {name: float(value) for name, value in values.items()}
        self.trainer.callback_metrics.update(
            {name: torch.tensor(value, dtype=torch.float64) for name, value in numbers.items()}
        )
        if not self.trainer.sanity_checking:
            for logger in self.loggers:
                logger.log_metrics(numbers, self.global_step)

    def report_evaluation(self, values: Mapping[str, Tensor | float]) -> None:
        """`values` are the same on every rank."""
        self.results = {name: float(value) for name, value in values.items()}
        prefix = "test" if self.trainer.testing else "val"
        named = {f"{prefix}/{name}": value for name, value in self.results.items()}
        exact = {name: torch.tensor(value, dtype=torch.float64) for name, value in named.items()}
        self.log_dict({**exact, "step": float(self.global_step)}, rank_zero_only=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        assert self.summary is not None
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        checkpoint["sedmeta"] = {
            "format": CHECKPOINT_FORMAT,
            "version": __version__,
            "model": self.blueprint,
            "summary": dataclasses.asdict(self.summary),
            "data": describe(data) if type(data).__module__.startswith("sedmeta.") else None,
            "precision": self.trainer.precision,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        assert self.summary is not None
        require(
            checkpoint["sedmeta"]["summary"]["fingerprint"] == self.summary.fingerprint,
            "The checkpoint was trained on other data: files or labels have changed. "
            "Start a new run, or restore the data.",
        )
