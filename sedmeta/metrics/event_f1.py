"""Event-based F1 with collars (Mesaros, Heittola and Virtanen, 2016), or by overlap."""

from typing import NamedTuple

import numpy as np

from sedmeta.core.events import Events
from sedmeta.metrics.intervals import Intervals, matched, meeting_pairs, starting_within
from sedmeta.metrics.resampling import in_chunks, tally


class Collars(NamedTuple):
    """How far a detection's ends may lie from the event's. The defaults are DCASE's."""

    onset: float = 0.2
    offset: float = 0.2
    offset_share: float = 0.2  # of the event's length, where that is more

    def pairs(self, truth: Intervals, found: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Indices of the events and detections that may be matched."""
        (group, onset, offset), reach = truth, self.onset + 1e-6
        event, own = starting_within((group, onset - reach, onset + reach), found, "left")
        offset_collar = np.maximum(self.offset, self.offset_share * (offset - onset)[event])
        fits = np.abs(found[1][own] - onset[event]) <= self.onset
        fits &= np.abs(found[2][own] - offset[event]) <= offset_collar
        return event[fits], own[fits]


class Overlap(NamedTuple):
    """A detection must share more than `iou` of the time that it and the event span together."""

    iou: float = 0.3  # DCASE Task 5's

    def pairs(self, truth: Intervals, found: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Indices of the events and detections that may be matched."""
        own, event = meeting_pairs(found, truth)
        onsets, offsets = (np.stack([found[n][own], truth[n][event]]) for n in (1, 2))
        fits = offsets.min(0) - onsets.max(0) > self.iou * (offsets.max(0) - onsets.min(0))
        return event[fits], own[fits]


Rule = Collars | Overlap
DCASE_COLLARS = Collars()


class EventCounts(NamedTuple):
    """Each `(classes,)`."""

    correct: np.ndarray
    detected: np.ndarray
    actual: np.ndarray

    @property
    def f1(self) -> np.ndarray:
        """0 for a class that is never detected; NaN for one without reference events."""
        return 2 * self.correct / np.where(self.actual, self.detected + self.actual, np.nan)

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that have reference events."""
        return float(self.f1[self.actual > 0].mean()) if self.actual.any() else 0.0


def correct_detections(detections: Events, truth: Events, classes: int, rule: Rule) -> Events:
    """Match detections to reference events one to one, as many as the `rule` allows."""
    actual, found = rule.pairs(
        (truth.clip * classes + truth.label, truth.onset, truth.offset),
        (detections.clip * classes + detections.label, detections.onset, detections.offset),
    )
    return detections[matched(found, actual, len(detections))]


def count_events(
    detections: Events, truth: Events, classes: int, collars: Rule = DCASE_COLLARS
) -> EventCounts:
    """Each class's correct detections, detections and reference events."""
    correct = correct_detections(detections, truth, classes, collars)
    return EventCounts(
        *(np.bincount(own.label, minlength=classes) for own in (correct, detections, truth))
    )


def resampled_counts(
    detections: Events, truth: Events, classes: int, rule: Rule, weights: np.ndarray
) -> EventCounts:
    """Each `(classes, resamples)`, for `weights` `(clips, resamples)`."""
    kinds = correct_detections(detections, truth, classes, rule), detections, truth
    tallies = (tally(own.label, own.clip, (classes, len(weights))) for own in kinds)
    return EventCounts(*(np.hstack([own @ w for w in in_chunks(weights)]) for own in tallies))
