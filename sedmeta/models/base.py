"""What every model is made of, and how a checkpoint builds it again."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.contract import output_shape
from sedmeta.backbones.modes import LayerModes
from sedmeta.checkpoints.reading import Checkpoint
from sedmeta.core.batches import DataSummary
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.core.module_config import (
    RecordsArguments,
    build,
    module_class,
    rebuild,
    remember_changes,
)
from sedmeta.models.parts import require_no_weights
from sedmeta.ops.fast_paths import FastPaths
from sedmeta.ops.task_axis import RUNNING_STATISTICS


@contextmanager
def reporting_misfits() -> Iterator[None]:
    """Blame the checkpoint for what goes wrong while a model is built from it."""
    try:
        yield
    except (KeyError, TypeError, RuntimeError) as error:
        raise SedmetaError(
            f"The checkpoint does not fit the classes that it names: {error}"
        ) from error


class Model(RecordsArguments, nn.Module):
    """A front end and a backbone, with a head that waits for the data.

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: From waveforms to the backbone's features.
        supervised_loss: From logits and target probabilities, in place of the cross-entropy.
        fast_paths: False turns off CUDA graphs, Triton, compiling, vmap and the CPU's kernels.
    """

    task = "anything"
    test_options: tuple[str, ...] = ("fast_paths",)
    """The arguments that may change after training."""

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd,
        supervised_loss: nn.Module | None = None,
        fast_paths: bool = True,
    ) -> None:
        super().__init__()
        self.frontend, self.modes = frontend, LayerModes(backbone)
        self._modules["backbone"] = backbone
        self.summary: DataSummary | None = None
        require_no_weights(supervised_loss=supervised_loss)
        self.supervised_loss, self.fast_paths = supervised_loss, FastPaths(fast_paths)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self._like().device

    @property
    def dtype(self) -> torch.dtype:
        """That of the weights: float32 or float64."""
        return torch.promote_types(self._like().dtype, torch.float32)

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
        self.output_shape = output_shape(self.backbone, *self.silent_features().shape)
        if previous is None or self.head_depends_on(previous) != self.head_depends_on(summary):
            self.build_head(summary, self.output_shape.width)
            nn.Module.to(self, device, self.dtype if self.dtype == torch.float64 else None)
            for layer in self.modules() if not self.training else ():
                layer.training = False

    def head_depends_on(self, summary: DataSummary) -> object:
        """When other data changes this, the head is built anew."""
        return summary.classes, summary.outputs

    def build_head(self, summary: DataSummary, width: int) -> None:
        """Make the layers whose size depends on the data, or on the backbone's `width`."""

    def change(self, **options: Any) -> None:
        """Set some of the `test_options` of a trained method."""
        fixed = [name for name in options if name not in self.test_options]
        require(
            not fixed,
            f"model.{some_of(fixed)} cannot change after training. These can: "
            f"{', '.join(self.test_options)}.",
        )
        remember_changes(self, **options)
        for name, value in options.items():
            setattr(self, name, FastPaths(value) if name == "fast_paths" else value)

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Refuse a checkpoint whose head is another, and freeze what it had frozen."""
        entry = checkpoint["sedmeta"]
        require(
            self.head_depends_on(DataSummary(**entry["summary"]))
            == self.head_depends_on(self.data_summary),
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

    def shape_as_in(self, checkpoint: Checkpoint) -> None:
        """Get a new model ready for the checkpoint's weights."""
        entry = checkpoint["sedmeta"]
        self._freeze_as_in(entry)
        self.size_to(DataSummary(**entry["summary"]))
        if entry["precision"] == "64-true":
            self.double()
        self.on_load_checkpoint(checkpoint)

    @classmethod
    def restore(
        cls,
        checkpoint: Checkpoint,
        allow: Collection[str] = (),
        strict: bool = True,
        **changes: Any,
    ) -> Self:
        """The method in a checkpoint that has been read, with `changes` to its arguments."""
        allow = [*([allow] if isinstance(allow, str) else allow), cls.__module__]
        with reporting_misfits():
            entry = checkpoint["sedmeta"]
            stored = module_class(entry["model"]["class_path"], allow)
            require(
                issubclass(stored, Model) and (issubclass(stored, cls) or issubclass(cls, stored)),
                f"The checkpoint holds a {stored.__name__}, which is not a {cls.__name__}.",
            )
            arguments = {k: v for k, v in entry["model"]["init_args"].items() if k not in changes}
            kind: Any = stored if issubclass(stored, cls) else cls
            model: Self = build(kind, **rebuild(arguments, allow), **changes)
            model.shape_as_in(checkpoint)
            model.load_state_dict(checkpoint["state_dict"], strict)
        return model
