"""The part of a method that follows from its data, and that a checkpoint keeps."""

import dataclasses
import itertools
import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from sedmeta import __version__
from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.contract import measure, require_time_before_width
from sedmeta.backbones.modes import LayerModes
from sedmeta.checkpoints.matching import match_weights
from sedmeta.checkpoints.migrations import CHECKPOINT_FORMAT, migrated
from sedmeta.checkpoints.reading import Checkpoint, find_checkpoint, read_checkpoint
from sedmeta.core.batches import DataSummary
from sedmeta.core.errors import SedmetaError, require
from sedmeta.core.module_config import RecordsArguments, build, describe, module_class, rebuild
from sedmeta.interface import DataSource
from sedmeta.ops.randomness import seeded
from sedmeta.ops.task_axis import RUNNING_STATISTICS

log = logging.getLogger(__name__)


class SizedModel(RecordsArguments, LightningModule):
    """A front end and a backbone, with a head that waits for the data. See `Method`."""

    task = "anything"

    def __init__(self, backbone: nn.Module, frontend: FrontEnd) -> None:
        super().__init__()
        self.frontend, self.modes = frontend, LayerModes(backbone)
        self._modules["backbone"] = backbone
        self.summary: DataSummary | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        require(name != "backbone", "A method's backbone is given to its constructor.")
        super().__setattr__(name, value)

    @property
    def backbone(self) -> nn.Module:
        """The one that the optimiser trains."""
        return self.modes.backbone

    @property
    def trained_backbone(self) -> nn.Module:
        """The backbone as tests use it, to embed other audio with."""
        return self.backbone

    @property
    def data_summary(self) -> DataSummary:
        """`summary`, of a model that must have met its data by now."""
        if self.summary is None:
            raise SedmetaError("The model has no head yet: it sizes itself from a data module.")
        return self.summary

    def silent_features(self, frontend: FrontEnd | None = None) -> Tensor:
        """`(bands, frames)` of a clip of the training length, by default from its own front end."""
        frontend = frontend or self.frontend
        samples = round(self.data_summary.seconds * frontend.sample_rate)
        with torch.no_grad():
            return frontend.of_clip(self._like().new_zeros(0).to(self.dtype), samples)

    def _like(self) -> Tensor:
        """During `setup`, `self.device` is where the weights are going, and not where they are."""
        return next(itertools.chain(self.parameters(), self.buffers()), torch.zeros(0))

    def network_input(self, features: Tensor) -> Tensor:
        """What the backbone hears of stored features `(..., bands, frames)`."""
        return self.frontend.normalise(features.to(self.dtype))

    def size_to(self, summary: DataSummary) -> None:
        """Measure the backbone on this data, and build a head if there is none that suits it."""
        previous, self.summary, device = self.summary, summary, self._like().device
        self.modes.note_wishes()
        self.output_shape = measure(self.backbone, *self.silent_features().shape)
        if previous is None or self.head_depends_on(previous) != self.head_depends_on(summary):
            self.build_head(summary, self.output_shape.width)
            nn.Module.to(self, device, self.dtype if self.dtype == torch.float64 else None)
            for layer in self.modules() if not self.training else ():
                layer.training = False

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

    def head_depends_on(self, summary: DataSummary) -> object:
        """When other data changes this, the head is built anew."""
        return summary.classes, summary.outputs

    def build_head(self, summary: DataSummary, width: int) -> None:
        """Make the layers whose size depends on the data, or on the backbone's `width`."""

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
        """Refuse a checkpoint that is not of this data, and freeze what it had frozen."""
        require("sedmeta" in checkpoint, "The checkpoint was not written by sedmeta.")
        entry, own = migrated(checkpoint)["sedmeta"], self.data_summary
        stored = DataSummary(**entry["summary"])
        if self._trainer is not None and self.trainer.state.fn == "fit":
            stored.require_same_data(own, "The checkpoint")
        require(
            self.head_depends_on(stored) == self.head_depends_on(own),
            "The checkpoint's head is for other classes. Load it with load_from_checkpoint.",
        )
        self._freeze_as_in(entry)
        if entry.get("lacks_unused_statistics"):
            unused = {k: v for k, v in self.state_dict().items() if k.endswith(RUNNING_STATISTICS)}
            checkpoint["state_dict"] = unused | checkpoint["state_dict"]

    def _freeze_as_in(self, entry: Mapping[str, Any]) -> None:
        if "frozen" in entry:  # under MAML it decides what adapts, and so the test's figures
            frozen, self.modes.in_eval = set(entry["frozen"]), set(entry["in_eval"])
            for name, parameter in self.named_parameters():
                parameter.requires_grad = name not in frozen

    @classmethod
    def restore(
        cls,
        checkpoint: Checkpoint,
        allow: Collection[str] = (),
        strict: bool = True,
        **changes: Any,
    ) -> Self:
        """The model in a checkpoint that has been read, with `changes` to its arguments."""
        allow = [*([allow] if isinstance(allow, str) else allow), cls.__module__]
        try:
            entry = checkpoint["sedmeta"]
            stored = module_class(entry["model"]["class_path"], allow)
            require(
                issubclass(stored, SizedModel)
                and (issubclass(stored, cls) or issubclass(cls, stored)),
                f"The checkpoint holds a {stored.__name__}, which is not a {cls.__name__}.",
            )
            arguments = {k: v for k, v in entry["model"]["init_args"].items() if k not in changes}
            kind: Any = stored if issubclass(stored, cls) else cls
            model: Self = build(kind, **rebuild(arguments, allow), **changes)
            model._freeze_as_in(entry)
            model.size_to(DataSummary(**entry["summary"]))
            if entry["precision"] == "64-true":
                model.double()
            model.on_load_checkpoint(checkpoint)
            model.load_state_dict(checkpoint["state_dict"], strict)
        except (KeyError, TypeError, RuntimeError) as error:
            raise SedmetaError(
                f"The checkpoint does not fit the classes that it names: {error}"
            ) from error
        return model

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
