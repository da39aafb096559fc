"""The part of a method that meets its data, and that writes and reads checkpoints."""

import dataclasses
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningModule
from torch import Tensor
from torch.utils._pytree import tree_map_only

from sedmeta import __version__
from sedmeta.backbones.contract import require_time_before_width
from sedmeta.checkpoints.matching import match_weights
from sedmeta.checkpoints.migrations import CHECKPOINT_FORMAT, migrated
from sedmeta.checkpoints.reading import Checkpoint, find_checkpoint, read_checkpoint
from sedmeta.core.batches import DataSummary
from sedmeta.core.errors import require
from sedmeta.core.module_config import describe
from sedmeta.interface import DataSource
from sedmeta.models.base import Model
from sedmeta.ops.randomness import seeded
from sedmeta.ops.task_axis import RUNNING_STATISTICS

log = logging.getLogger(__name__)


class SizedModel(Model, LightningModule):
    """A model that sizes itself from a Trainer's data module. See `Method`."""

    # Lightning's own follow the Trainer's moves, and say where the weights are going.
    device, dtype = LightningModule.device, LightningModule.dtype  # type: ignore[assignment]

    @property
    def data(self) -> DataSource:
        """The Trainer's data module."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        require(data is not None, "Pass a data module, and not loaders: it holds the classes too.")
        task = getattr(data, "task", self.task)
        require(
            self.task in (task, "anything"), f"The model does {self.task}; the data is for {task}."
        )
        return data

    def meet_data(self, stage: str) -> None:
        """Get ready for a Trainer's call. Before `fit`, other classes give a new head."""
        if self.summary is None:
            self.frontend.calibrate(self.data.training_sample())
        if self.summary is None or (stage == "fit" and self.summary != self.data.summary()):
            # DDP has reseeded by now, and one process has not.
            with seeded(torch.device("cpu"), "head"):
                self.size_to(self.data.summary())
                require_time_before_width(self.backbone, *self.silent_features().shape)
        if stage == "fit":
            self.modes.note_wishes()
            if not self.training:
                self.train()
            self.modes.start_training()
        # Lightning would do this only after restoring a checkpoint, which rounds float64 weights.
        self.trainer.precision_plugin.convert_module(self)

    def warm_start(self, run: str | Path) -> None:
        """Take the weights of any run folder or checkpoint that fit, and log which those were."""
        checkpoint = read_checkpoint(find_checkpoint(run))
        theirs = checkpoint["sedmeta"].get("frontend")
        theirs = theirs or checkpoint["sedmeta"]["model"]["init_args"].get("frontend")
        own, theirs = tree_map_only(Tensor, Tensor.tolist, (describe(self.frontend), theirs))
        hears_alike = own == (theirs or own)
        match = match_weights(checkpoint, self.state_dict(), self.data_summary.classes, hears_alike)
        require(
            match.count([n for n in match.weights if not n.endswith(RUNNING_STATISTICS)], True),
            f"No weight of {run} fits the backbone {type(self.backbone).__name__}. Give it the "
            "class and the sizes that it has in that run.",
        )
        self.load_state_dict(match.weights, strict=False)
        log.info(f"Took from {run}: {match}.")
        if not hears_alike:
            log.info("That run had another front end, so these weights will hear other features.")

    def on_save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Add the entry `sedmeta`, from which `restore` builds the model again."""
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if saved := checkpoint.get(self.CHECKPOINT_HYPER_PARAMS_KEY):
            # `save_hyperparameters` would pickle the backbone, and the file could not load safely.
            plain = {name: value for name, value in saved.items() if not callable(value)}
            checkpoint[self.CHECKPOINT_HYPER_PARAMS_KEY] = plain
        checkpoint["sedmeta"] = {
            "format": CHECKPOINT_FORMAT,
            "version": __version__,
            "model": describe(self),
            "frontend": describe(self.frontend),
            "summary": dataclasses.asdict(self.data_summary),
            "data": describe(data) if type(data).__module__.startswith("sedmeta.") else None,
            "precision": self.trainer.precision,
            "frozen": [name for name, p in self.named_parameters() if not p.requires_grad],
            "in_eval": sorted(self.modes.in_eval),
        }

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Refuse to resume from a checkpoint that is not of this data."""
        require("sedmeta" in checkpoint, "The checkpoint was not written by sedmeta.")
        stored = DataSummary(**migrated(checkpoint)["sedmeta"]["summary"])
        if self._trainer is not None and self.trainer.state.fn == "fit":
            stored.require_same_data(self.data_summary, "The checkpoint")
        super().on_load_checkpoint(checkpoint)

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        map_location: str | torch.device | None = None,
        hparams_file: None = None,
        strict: bool | None = None,
        weights_only: bool | None = None,
        allow: Collection[str] = (),
        **changes: Any,
    ) -> Self:
        """The model in a checkpoint or run folder, in training mode as Lightning gives it.

        Args:
            checkpoint_path: A checkpoint file or a run folder.
            map_location: The device to put it on; by default the CPU.
            hparams_file: Not supported: give `changes`.
            strict: False allows weights that are missing or left over.
            weights_only: Only True is supported, and it is the default.
            allow: Modules that may be imported, besides sedmeta, torch.nn and the class's own.
            **changes: Constructor arguments, in place of the stored ones.
        """
        require(hparams_file is None, "hparams_file is not supported: give keyword arguments.")
        require(weights_only is not False, "Checkpoints load with weights_only=True alone.")
        require(
            isinstance(map_location, str | torch.device | None), "map_location must be a device."
        )
        checkpoint = read_checkpoint(find_checkpoint(checkpoint_path))
        return cls.restore(checkpoint, allow, strict is not False, **changes).to(
            map_location or "cpu"
        )
