"""Event-based F1 with collars (Mesaros, Heittola and Virtanen, 2016)."""

from typing import NamedTuple

import numpy as np

from sedmeta.core.events import Events
from sedmeta.metrics.intervals import matched, starting_within


class Collars(NamedTuple):
    """How far a detection's ends may lie from the event's. The defaults are DCASE's."""

    onset: float = 0.2
    offset: float = 0.2
    offset_share: float = 0.2  # of the event's length, where that is more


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


def count_events(
    detections: Events, truth: Events, classes: int, collars: Collars = DCASE_COLLARS
) -> EventCounts:
    """Match detections to reference events one to one, as many as the collars allow."""
    reach = collars.onset + 1e-6
    actual, found = starting_within(
        (truth.clip * classes + truth.label, truth.onset - reach, truth.onset + reach),
        (detections.clip * classes + detections.label, detections.onset, detections.onset),
        "left",
    )
    offset_collar = np.maximum(collars.offset, collars.offset_share * truth.length[actual])
    fits = np.abs(detections.onset[found] - truth.onset[actual]) <= collars.onset
    fits &= np.abs(detections.offset[found] - truth.offset[actual]) <= offset_collar
    correct = detections.label[matched(found[fits], actual[fits], len(detections))]
    return EventCounts(
        *(np.bincount(x, minlength=classes) for x in (correct, detections.label, truth.label))
    )
