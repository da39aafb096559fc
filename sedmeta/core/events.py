"""Timed events and frame scores, as arrays over many clips. Times are in seconds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np


def grouped(group: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Keys that sort by group and then by time, exactly: NumPy orders complex numbers so."""
    return group + 1j * times


@dataclass(frozen=True)
class Events:
    """Parallel arrays. `clip` and `label` index lists that are kept elsewhere."""

    clip: np.ndarray
    label: np.ndarray
    onset: np.ndarray
    offset: np.ndarray
    confidence: np.ndarray

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[float]]) -> Self:
        """From (clip, label, onset, offset), with or without a confidence."""
        table = np.array([(*row, 1.0)[:5] for row in rows], float).reshape(-1, 5)
        return cls(table[:, 0].astype(int), table[:, 1].astype(int), *table[:, 2:].T)

    @classmethod
    def joined(cls, parts: Sequence[Events]) -> Self:
        """The events of all `parts`, one after another."""
        columns = zip(*(vars(part).values() for part in [cls.from_rows([]), *parts]), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.clip)

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(*(column[index] for column in vars(self).values()))

    @property
    def length(self) -> np.ndarray:
        """Each event's length in seconds."""
        return self.offset - self.onset

    def rows(self) -> list[tuple[int, int, float, float, float]]:
        """Each event as (clip, label, onset, offset, confidence)."""
        return list(zip(*(column.tolist() for column in vars(self).values()), strict=True))

    def in_order(self) -> Self:
        """Sorted by clip, then onset, then label."""
        return self[np.lexsort((self.label, self.onset, self.clip))]

    def certain(self) -> Self:
        """With every confidence 1."""
        return replace(self, confidence=np.ones(len(self)))

    def meet(self, others: Events) -> np.ndarray:
        """Whether each event overlaps one of `others` of its clip and class."""
        others = others.merged()
        count = 1 + max(self.label.max(initial=0), others.label.max(initial=0))
        own, theirs = self.clip * count + self.label, others.clip * count + others.label
        begun = np.searchsorted(grouped(theirs, others.onset), grouped(own, self.offset))
        ended = np.searchsorted(grouped(theirs, others.offset), grouped(own, self.onset), "right")
        return begun > ended

    def merged(self, gap: float = 0.0) -> Self:
        """Join a class's events that overlap, touch, or lie at most `gap` apart."""
        if not len(self):
            return self
        ordered = self[np.lexsort((self.onset, self.label, self.clip))]
        group = ordered.clip * (self.label.max() + 1) + ordered.label
        reach = np.maximum.accumulate(grouped(group, ordered.offset + gap))
        first = np.flatnonzero(np.r_[True, grouped(group, ordered.onset)[1:] > reach[:-1]])
        return replace(
            ordered[first],
            offset=np.maximum.reduceat(ordered.offset, first),
            confidence=np.maximum.reduceat(ordered.confidence, first),
        )


@dataclass(frozen=True)
class FrameScores:
    """The frames of all clips end to end, so that clips may differ in length."""

    values: np.ndarray  # (frames, classes)
    onset: np.ndarray  # (frames,)
    offset: np.ndarray  # (frames,)
    lengths: np.ndarray  # (clips,), in frames

    @classmethod
    def uniform(cls, values: np.ndarray, frame_seconds: float) -> Self:
        """From `(clips, frames, classes)`."""
        clips, frames, classes = values.shape
        edges = np.arange(frames + 1) * frame_seconds
        times = np.tile(edges[:-1], clips), np.tile(edges[1:], clips)
        return cls(values.reshape(-1, classes), *times, np.full(clips, frames))

    @cached_property
    def starts(self) -> np.ndarray:
        """Each clip's first frame."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def clip(self) -> np.ndarray:
        """Each frame's clip."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def of_class(self, label: int) -> np.ndarray:
        """One class's scores, `(frames,)`."""
        return np.ascontiguousarray(self.values[:, label])


@dataclass(frozen=True)
class Reference:
    """The truth about a set of clips. A class's events in a clip do not overlap."""

    clips: list[str]
    classes: list[str]
    events: Events
    durations: np.ndarray | None
    unreviewed: Events | None = None  # places where a detection is neither right nor wrong
    labelled: np.ndarray | None = None  # (clips, classes): false where nobody listened for a class

    def labels(self, label: int) -> np.ndarray:
        """`(clips,)`: whether each clip is labelled for a class."""
        if self.labelled is not None:
            return self.labelled[:, label]
        return np.ones(len(self.clips if self.durations is None else self.durations), bool)

    def judged(self, detections: Events) -> Events:
        """Those of classes that their clips are labelled for."""
        if self.labelled is None:
            return detections
        return detections[self.labelled[detections.clip, detections.label]]


@dataclass(frozen=True)
class SystemOutput:
    """What a detector says of a reference's clips.

    F1 judges `events`. PSDS judges the first there is of `scores`, `operating_points`,
    `unmerged` and `events`. The last two count at every threshold on their confidence.
    """

    events: Events
    scores: FrameScores | None = None
    operating_points: list[Events] | None = None  # from the lowest threshold to the highest
    unmerged: Events | None = None  # a class's events may overlap, as those of sliding windows do


@dataclass(frozen=True)
class Timeline:
    """A validation or test set, and where its windows lie, in the order of its batches."""

    reference: Reference
    clip: np.ndarray  # (windows,)
    start: np.ndarray  # (windows,), in seconds

    def first(self, windows: int) -> Timeline:
        """What the first windows cover, for a Trainer that validates on only a part."""
        clips, truth = self.clip[windows - 1] + 1, self.reference
        assert truth.durations is not None
        reference = Reference(
            truth.clips[:clips],
            truth.classes,
            truth.events[truth.events.clip < clips],
            truth.durations[:clips],
            labelled=None if truth.labelled is None else truth.labelled[:clips],
        )
        return Timeline(reference, self.clip[:windows], self.start[:windows])
