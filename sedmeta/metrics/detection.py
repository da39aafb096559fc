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
from sedmeta.metrics.event_f1 import DCASE_COLLARS, Collars, EventCounts, count_events
from sedmeta.metrics.psds import SCENARIOS, PSDSResult, Scenario, psds

ClipEvents = Sequence[Sequence[tuple[float, float, int]]]
"""For each clip, its events as (onset, offset, class)."""


def _checked(scores: Tensor, events: ClipEvents) -> tuple[Tensor, Events]:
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
    wide = scores.detach().to(torch.promote_types(scores.dtype, torch.float32))
    return wide, truth[truth.length > 0].merged()


class EventF1(Metric):
    """Macro F1 of the runs of frames above a threshold, over the classes that have events.

    Args:
        classes: Their number.
        frame_seconds: The time between frames.
        threshold: One for all classes, or one for each.
        collars: The tolerances, by default DCASE's.
    """

    higher_is_better = True
    full_state_update = False
    counts: Tensor

    def __init__(
        self,
        classes: int,
        frame_seconds: float,
        threshold: float | Sequence[float] = 0.5,
        collars: Collars = DCASE_COLLARS,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.frame_seconds, self.collars = frame_seconds, collars
        self.thresholds = np.broadcast_to(threshold, classes).tolist()
        self.add_state("counts", torch.zeros(3, classes, dtype=torch.long), dist_reduce_fx="sum")

    def update(self, scores: Tensor, events: ClipEvents) -> None:
        """`scores` is `(clips, frames, classes)`."""
        scores, truth = _checked(scores, events)
        found = events_above(
            FrameScores.uniform(scores.cpu().numpy(), self.frame_seconds), self.thresholds
        )
        counts = count_events(found, truth, len(self.thresholds), self.collars)
        self.counts = self.counts + torch.from_numpy(np.stack(counts)).to(self.device)

    def compute(self) -> Tensor:
        """The macro F1 of all clips so far."""
        return torch.tensor(EventCounts(*self.counts.cpu().numpy()).macro_f1, dtype=torch.float64)

    def per_class(self) -> Tensor:
        """`(classes,)`; NaN for a class without reference events."""
        with self.sync_context():
            return torch.from_numpy(EventCounts(*self.counts.cpu().numpy()).f1)


class PSDS(Metric):
    """The PSDS of any scenario, over all thresholds. It keeps the scores until `compute`."""

    higher_is_better = True
    full_state_update = False
    scores: list[Tensor]
    clips: list[Tensor]  # frames, duration and number of events
    events: list[Tensor]  # class, onset and offset

    def __init__(self, frame_seconds: float, scenario: Scenario, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.frame_seconds, self.scenario = frame_seconds, scenario
        for name in ("scores", "clips", "events"):
            self.add_state(name, [], dist_reduce_fx="cat")

    def update(
        self, scores: Tensor, events: ClipEvents, durations: Sequence[float] | None = None
    ) -> None:
        """`scores` is `(clips, frames, classes)`. By default a clip lasts as long as its frames."""
        scores, truth = _checked(scores, events)
        frames = np.full(len(scores), scores.shape[1])
        seconds = frames * self.frame_seconds if durations is None else durations
        clips = np.column_stack([frames, seconds, np.bincount(truth.clip, minlength=len(scores))])
        self.scores.append(scores.flatten(0, 1))
        self.clips.append(torch.from_numpy(clips).to(scores.device))
        table = np.column_stack([truth.label, truth.onset, truth.offset])
        self.events.append(torch.from_numpy(table).to(scores.device))

    def compute(self) -> Tensor:
        """The PSDS of all clips so far."""
        return torch.tensor(self._result().value, dtype=torch.float64)

    def curves(self) -> PSDSResult:
        """The PSD-ROC, and each class's own curve, whose `area` is that class's figure."""
        with self.sync_context():
            return self._result()

    def _result(self) -> PSDSResult:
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
        reference = Reference([], [], truth, clips[:, 1])
        return psds(SystemOutput(truth, scores), reference, [self.scenario])[0]


class PSDS1(PSDS):
    """DCASE's first scenario, which asks for exact timing."""

    def __init__(self, frame_seconds: float, **kwargs: Any) -> None:
        super().__init__(frame_seconds, SCENARIOS["psds1"], **kwargs)


class PSDS2(PSDS):
    """DCASE's second scenario, which asks that classes not be confused."""

    def __init__(self, frame_seconds: float, **kwargs: Any) -> None:
        super().__init__(frame_seconds, SCENARIOS["psds2"], **kwargs)
