"""Detection metrics as torchmetrics classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from sedmeta.core.errors import SedmetaError, require
from sedmeta.core.events import Events, FrameScores, Reference, SystemOutput
from sedmeta.core.thresholding import events_above
from sedmeta.metrics.event_f1 import DCASE_COLLARS, EventCounts, Rule, count_events
from sedmeta.metrics.psds import SCENARIOS, PSDSResult, Scenario, psds
from sedmeta.metrics.resampling import mean_over_classes
from sedmeta.metrics.segments import MAX_FPR, SEGMENT_SECONDS, segment_figures

ClipEvents = Sequence[Sequence[tuple[float, float, int]]]
"""For each clip, its events as (onset, offset, class)."""


def _checked(
    scores: Tensor, events: ClipEvents, labelled: Tensor | None
) -> tuple[Tensor, Events, np.ndarray]:
    require(
        scores.dim() == 3 and len(scores) == len(events),
        f"Scores must be ({len(events)} clips, frames, classes), not {tuple(scores.shape)}.",
    )
    for clip, finite in enumerate(scores.sum((1, 2), dtype=torch.float32).isfinite().tolist()):
        require(finite, f"The scores of clip {clip} of this batch are NaN or infinite.")
    truth = Events.from_rows(
        (clip, c, on, off) for clip, own in enumerate(events) for on, off, c in own
    )
    for clip, label, onset, offset, _ in truth.rows():
        if not (0 <= label < scores.shape[2] and onset <= offset):
            raise SedmetaError(f"Clip {clip} has the impossible event {(onset, offset, label)}.")
    shape = len(scores), scores.shape[2]
    mask = np.ones(shape, bool) if labelled is None else labelled.bool().cpu().numpy()
    require(mask.shape == shape, f"labelled must be {shape}, not {mask.shape}.")
    require(mask[truth.clip, truth.label].all(), "An event is of a class that is not labelled.")
    wide = scores.detach().to(torch.promote_types(scores.dtype, torch.float32))
    return wide, truth[truth.length > 0].merged(), mask


class EventF1(Metric):
    """Macro F1 of the runs of frames above a threshold, over the classes that have events.

    Args:
        classes: Their number.
        frame_seconds: The time between frames.
        threshold: One for all classes, or one for each.
        collars: The tolerances, by default DCASE's; or an `Overlap`.
    """

    higher_is_better = True
    full_state_update = False
    counts: Tensor

    def __init__(
        self,
        classes: int,
        frame_seconds: float,
        threshold: float | Sequence[float] = 0.5,
        collars: Rule = DCASE_COLLARS,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.frame_seconds, self.collars = frame_seconds, collars
        self.thresholds = np.broadcast_to(threshold, classes).tolist()
        self.add_state("counts", torch.zeros(3, classes, dtype=torch.long), dist_reduce_fx="sum")

    def update(self, scores: Tensor, events: ClipEvents, labelled: Tensor | None = None) -> None:
        """`scores` is `(clips, frames, classes)`, and the mask `labelled` `(clips, classes)`."""
        scores, truth, mask = _checked(scores, events, labelled)
        found = events_above(
            FrameScores.uniform(scores.cpu().numpy(), self.frame_seconds), self.thresholds
        )
        found = found[mask[found.clip, found.label]]
        counts = count_events(found, truth, len(self.thresholds), self.collars)
        self.counts = self.counts + torch.from_numpy(np.stack(counts)).to(self.device)

    def compute(self) -> Tensor:
        """The macro F1 of all clips so far."""
        return torch.tensor(EventCounts(*self.counts.cpu().numpy()).macro_f1, dtype=torch.float64)

    def per_class(self) -> Tensor:
        """`(classes,)`; NaN for a class without reference events."""
        with self.sync_context():
            return torch.from_numpy(EventCounts(*self.counts.cpu().numpy()).f1)


class _KeepsScores(Metric):
    """Holds all scores and events until `compute`."""

    higher_is_better = True
    full_state_update = False
    scores: list[Tensor]
    clips: list[Tensor]  # frames, duration, number of events, and the mask of labelled classes
    events: list[Tensor]  # class, onset and offset

    def __init__(self, frame_seconds: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.frame_seconds = frame_seconds
        for name in ("scores", "clips", "events"):
            self.add_state(name, [], dist_reduce_fx="cat")

    def update(
        self,
        scores: Tensor,
        events: ClipEvents,
        durations: Sequence[float] | None = None,
        labelled: Tensor | None = None,
    ) -> None:
        """`scores` is `(clips, frames, classes)`. By default a clip lasts as long as its frames.

        Where the mask `labelled` `(clips, classes)` is false, a clip does not count for a class.
        """
        scores, truth, mask = _checked(scores, events, labelled)
        frames = np.full(len(scores), scores.shape[1])
        seconds = np.round(frames * self.frame_seconds, 9) if durations is None else durations
        clips = np.column_stack(
            [frames, seconds, np.bincount(truth.clip, minlength=len(scores)), mask]
        )
        self.scores.append(scores.flatten(0, 1))
        self.clips.append(torch.from_numpy(clips).to(scores.device))
        table = np.column_stack([truth.label, truth.onset, truth.offset])
        self.events.append(torch.from_numpy(table).to(scores.device))

    def _kept(self) -> tuple[SystemOutput, Reference]:
        values, clips, events = (
            dim_zero_cat(s).cpu().numpy() for s in (self.scores, self.clips, self.events)
        )
        lengths, event_counts = clips[:, 0].astype(int), clips[:, 2].astype(int)
        frame = np.arange(len(values)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        scores = FrameScores(
            values, frame * self.frame_seconds, (frame + 1) * self.frame_seconds, lengths
        )
        truth = Events.from_rows(
            np.column_stack([np.repeat(range(len(clips)), event_counts), events])
        )
        classes, labelled = [""] * values.shape[1], clips[:, 3:] > 0
        reference = Reference([], classes, truth, clips[:, 1], labelled=labelled)
        return SystemOutput(Events.from_rows([]), scores), reference


class PSDS(_KeepsScores):
    """The PSDS of any scenario, over all thresholds."""

    def __init__(self, frame_seconds: float, scenario: Scenario, **kwargs: Any) -> None:
        super().__init__(frame_seconds, **kwargs)
        self.scenario = scenario

    def compute(self) -> Tensor:
        """The PSDS of all clips so far."""
        return torch.tensor(self._result().value, dtype=torch.float64)

    def curves(self) -> PSDSResult:
        """The PSD-ROC, and each class's own curve, whose `area` is that class's figure."""
        with self.sync_context():
            return self._result()

    def _result(self) -> PSDSResult:
        return psds(*self._kept(), [self.scenario])[0]


class PSDS1(PSDS):
    """DCASE's first scenario, which asks for exact timing."""

    def __init__(self, frame_seconds: float, **kwargs: Any) -> None:
        super().__init__(frame_seconds, SCENARIOS["psds1"], **kwargs)


class PSDS2(PSDS):
    """DCASE's second scenario, which asks that classes not be confused."""

    def __init__(self, frame_seconds: float, **kwargs: Any) -> None:
        super().__init__(frame_seconds, SCENARIOS["psds2"], **kwargs)


class _OverSegments(_KeepsScores):
    def __init__(self, frame_seconds: float, segment_seconds: float, **kwargs: Any) -> None:
        super().__init__(frame_seconds, **kwargs)
        require(segment_seconds > 0, f"segment_seconds must be above 0, not {segment_seconds}.")
        self.segment_seconds = segment_seconds

    def _figures(self) -> np.ndarray:
        raise NotImplementedError

    def compute(self) -> Tensor:
        """The mean over the classes that have a figure, for all clips so far."""
        return torch.tensor(float(mean_over_classes(self._figures())), dtype=torch.float64)

    def per_class(self) -> Tensor:
        """`(classes,)`; NaN for a class without reference events."""
        with self.sync_context():
            return torch.from_numpy(self._figures())


class SegmentF1(_OverSegments):
    """Macro F1 over segments, each of which has the score of its highest frame.

    Args:
        frame_seconds: The time between frames.
        threshold: One for all classes, or one for each. With None each class gets its best on
            these very clips, as in DCASE 2024.
        segment_seconds: The length of a segment.
    """

    def __init__(
        self,
        frame_seconds: float,
        threshold: float | Sequence[float] | None = 0.5,
        segment_seconds: float = SEGMENT_SECONDS,
        **kwargs: Any,
    ) -> None:
        super().__init__(frame_seconds, segment_seconds, **kwargs)
        self.threshold = threshold

    def _figures(self) -> np.ndarray:
        (output, reference), seconds = self._kept(), self.segment_seconds
        if self.threshold is None:
            return segment_figures(output, reference, seconds=seconds).segment_f1_best
        assert output.scores is not None
        thresholds = np.broadcast_to(self.threshold, len(reference.classes)).tolist()
        found = SystemOutput(events_above(output.scores, thresholds))
        return segment_figures(found, reference, seconds=seconds).segment_f1


class MeanPartialAUC(_OverSegments):
    """The mean over classes of the area under the segments' ROC up to `max_fpr`, divided by it."""

    def __init__(
        self,
        frame_seconds: float,
        max_fpr: float = MAX_FPR,
        segment_seconds: float = SEGMENT_SECONDS,
        **kwargs: Any,
    ) -> None:
        super().__init__(frame_seconds, segment_seconds, **kwargs)
        require(0 < max_fpr <= 1, f"max_fpr must be above 0 and at most 1, not {max_fpr}.")
        self.max_fpr = max_fpr

    def _figures(self) -> np.ndarray:
        return segment_figures(*self._kept(), None, self.segment_seconds, self.max_fpr).mpauc
