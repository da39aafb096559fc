"""A detector: its networks, and how their outputs become scores over time, and events."""

import copy
from collections.abc import Sequence
from typing import Any, Literal, Self, cast

import torch
from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd
from sedmeta.core.batches import DataSummary
from sedmeta.core.errors import require, require_at_least, require_fraction, some_of
from sedmeta.core.events import FrameScores
from sedmeta.heads.detector import Detector, has_clip_token
from sedmeta.heads.fusion import Fusion
from sedmeta.interface import DETECTION
from sedmeta.models.base import Model
from sedmeta.models.parts import require_no_weights
from sedmeta.ops.devices import exact_float32
from sedmeta.ops.operations import SharedOperations
from sedmeta.postprocess.candidates import bounding_boxes, median_filters
from sedmeta.postprocess.plug_in import postprocessed
from sedmeta.postprocess.smoothing import Smoothing, smoothed

_SMOOTHING_OPTIONS = ("median_seconds", "boxes", "postprocess")


class DetectionModel(Model):
    """One or more networks, and how the chosen one's scores become events.

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: From waveforms to the backbone's features.
        encoder: A frozen one, such as `HuggingFaceEmbeddings`. Its embeddings are stored too, and
            join the backbone's convolutions before its layers over time.
        dropout: Before the head.
        median_seconds: The median filter's length, and the centre of the lengths tried in tuning.
        boxes: Form change-point bounding boxes, in place of the median filter.
        postprocess: From a whole clip's scores `(1, steps, classes)` to the same, in place of both.
        threshold: One for all classes, in place of the tuned ones.
        network: The one to test and apply, in place of the better on validation.
        tune: Choose each class's threshold and smoothing on validation.
    """

    task = DETECTION
    test_options = (*Model.test_options, *_SMOOTHING_OPTIONS, "threshold", "network")
    chosen: Tensor  # the position in `networks`
    thresholds: Tensor  # (classes,)
    smoothings: Tensor  # (classes, 3): the fields of `Smoothing`

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd,
        *,
        encoder: FrontEnd | None = None,
        dropout: float = 0.5,
        median_seconds: float = 0.45,
        boxes: bool = False,
        postprocess: nn.Module | None = None,
        threshold: float | None = None,
        network: Literal["student", "teacher"] | None = None,
        tune: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        del self._modules["backbone"]  # it is the student's
        self.networks = nn.ModuleDict({"student": Detector(backbone, dropout)})
        require_no_weights(encoder=encoder)
        require(
            encoder is None or hasattr(backbone, "fusion_width"),
            f"The backbone {type(backbone).__name__} takes no encoder's embeddings. Give it a "
            "fusion_width and a second input, as CRNN has.",
        )
        self.encoder = encoder
        self.median_seconds, self.boxes, self.postprocess = median_seconds, boxes, postprocess
        self.threshold, self.network, self.tune = threshold, network, tune
        self._require_valid_decoding()

    def _require_valid_decoding(self) -> None:
        require_at_least(0, median_seconds=self.median_seconds)
        require_fraction(threshold=self.threshold or 0)
        require_no_weights(postprocess=self.postprocess)
        require(
            not self.boxes or self.postprocess is None, "Choose boxes or postprocess, not both."
        )

    @property
    def student(self) -> Detector:
        """The network that the optimiser trains."""
        return self.networks["student"]  # type: ignore[return-value]

    def size_to(self, summary: DataSummary) -> None:
        """Measure the backbone on this data, and build a head if there is none for its classes."""
        super().size_to(summary)
        self._measure_time()
        if self.network is not None:
            self._choose(self.network)

    def _measure_time(self) -> None:
        seconds = self.data_summary.seconds
        self.steps = steps = self.output_shape.steps - has_clip_token(self.backbone)
        require(
            steps > 1,
            "Detection needs a backbone that keeps a time axis, and this one gives a single step.",
        )
        stride = round(self.silent_features().shape[1] / steps) * self.frontend.frame_seconds
        # Pooling leaves a whole number of frames to a step; anything else spans the clip evenly.
        is_whole = abs(stride * steps - seconds) < 1.5 * stride
        stated = getattr(self.backbone, "step_seconds", None)
        self.step_seconds = stated or (stride if is_whole else seconds / steps)

    def build_head(self, summary: DataSummary, width: int) -> None:
        """An output for each class, with untuned decoding."""
        self._measure_time()
        self.student.size_to(width, summary.outputs)
        if self.encoder is not None:
            self.student.fusion = self._fusion_for(self.encoder)
        self.register_buffer("chosen", torch.tensor(0))
        self.register_buffer("thresholds", torch.full((summary.outputs,), self.untuned_threshold))
        untuned = [self.smoothings_to_try()[0]] * summary.outputs
        self.register_buffer("smoothings", torch.tensor(untuned).float())

    def _fusion_for(self, encoder: FrontEnd) -> Fusion:
        width, steps = self.silent_features(encoder).shape
        require(steps > 1, "The encoder must keep a time axis, and this one gives a single step.")
        return Fusion((width, steps), self.steps, cast(int, self.backbone.fusion_width))

    def head_depends_on(self, summary: DataSummary) -> object:
        """The classes and, with an encoder, the windows' length."""
        return super().head_depends_on(summary), self.encoder is not None and summary.seconds

    @property
    def untuned_threshold(self) -> float:
        """The user's, or else 0.5."""
        return 0.5 if self.threshold is None else self.threshold

    def smoothings_to_try(self) -> list[Smoothing]:
        """The untuned one comes first."""
        if self.postprocess is not None:
            return [Smoothing(1)]
        if self.boxes:
            return bounding_boxes(self.step_seconds)
        return median_filters(self.median_seconds, self.step_seconds)

    def change(self, **options: Any) -> None:
        """Set some of the `test_options`. A smoothing replaces the tuned one, of whatever kind."""
        given = {
            name for name, value in options.items() if value is not None and value is not False
        }
        named = sorted(given.intersection(_SMOOTHING_OPTIONS))
        require(len(named) < 2, f"Choose one of {some_of(named)}.")
        super().change(**({"boxes": False, "postprocess": None} if named else {}) | options)
        self._require_valid_decoding()
        if options.keys() & set(_SMOOTHING_OPTIONS):
            self.smoothings[:] = torch.tensor(self.smoothings_to_try()[0]).to(self.smoothings)
            self.to(self.device)
        if options.get("threshold") is not None:
            self.thresholds.fill_(options["threshold"])
        if options.get("network") is not None:
            self._choose(options["network"])

    def _choose(self, network: str) -> None:
        require(network in self.networks, f"This method has no {network}.")
        self.chosen.fill_(list(self.networks).index(network))

    @property
    def chosen_network(self) -> str:
        """The name of the one that is tested and applied."""
        return list(self.networks)[int(self.chosen)]

    @property
    def trained_backbone(self) -> nn.Module:
        """The chosen network's."""
        return self.networks[self.chosen_network].get_submodule("backbone")

    def forward(
        self, features: Tensor, network: str | None = None, embeddings: Tensor | None = None
    ) -> Tensor:
        """Probabilities `(batch, steps, classes)` from stored features `(batch, bands, frames)`.

        A model with an `encoder` also needs its `embeddings` `(batch, width, steps)` of the clips.
        """
        require(
            self.encoder is None or (embeddings is not None and len(embeddings) == len(features)),
            "This model also needs each clip's embeddings, from its encoder.",
        )
        detector = self.networks[network or self.chosen_network]
        with exact_float32(), SharedOperations():
            return detector(self.network_input(features), embeddings).frames

    def own_postprocessing(self, scores: FrameScores) -> FrameScores:
        """Raw `scores` after the user's `postprocess`, if there is one."""
        if self.postprocess is None:
            return scores
        return postprocessed(self.postprocess.eval(), scores, self.thresholds)

    def smooth(self, scores: FrameScores) -> FrameScores:
        """Raw `scores` as they meet the thresholds."""
        settings = [Smoothing(int(frames), *limits) for frames, *limits in self.smoothings.tolist()]
        return smoothed(self.own_postprocessing(scores), settings)

    def lead_ensemble(self, others: Sequence[Self]) -> None:
        """Take the mean of the members' thresholds. This model's smoothing serves them all."""
        classes = self.data_summary.classes
        for other in others:
            odd = set(classes) ^ set(other.data_summary.classes)
            require(
                classes == other.data_summary.classes,
                f"An ensemble needs the same classes, and these differ: {some_of(sorted(odd))}.",
            )
        members = [model.thresholds.to(self.thresholds) for model in (self, *others)]
        self.thresholds = torch.stack(members).mean(0)


class TeacherModel(DetectionModel):
    """A detector that, with `consistency`, has a teacher beside its student."""

    def __init__(
        self, backbone: nn.Module, frontend: FrontEnd, *, consistency: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        self.consistency = consistency

    def build_head(self, summary: DataSummary, width: int) -> None:
        """An output for each class, and a teacher that is a copy of the student."""
        super().build_head(summary, width)
        self._copy_the_teacher()

    def _copy_the_teacher(self) -> None:
        if self.consistency:
            self.networks["teacher"] = copy.deepcopy(self.student).requires_grad_(False)
