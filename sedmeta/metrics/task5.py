"""The F-measure of DCASE Task 5, few-shot detection."""

from collections.abc import Sequence

import numpy as np

from sedmeta.metrics.event_f1 import Overlap
from sedmeta.metrics.intervals import matched
from sedmeta.tables.annotations import SHOTS


def _hits(predictions: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Which predictions match an event, one to one. Both are `(count, 2)`."""
    event, found = Overlap().pairs(
        (np.zeros(len(events)), events[:, 0], events[:, 1]),
        (np.zeros(len(predictions)), predictions[:, 0], predictions[:, 1]),
    )
    return matched(found, event, len(predictions))


def count_recording(
    predictions: np.ndarray, positive: np.ndarray, unknown: np.ndarray
) -> np.ndarray:
    """True positives, false positives and misses, from onsets and offsets `(count, 2)`.

    The first five positive events are the examples: what ends by the fifth's end is not sought.
    """
    given_until = positive[np.argsort(positive[:, 0], kind="stable")][:SHOTS][-1, 1]
    positive, unknown = positive[positive[:, 1] > given_until], unknown[unknown[:, 1] > given_until]
    correct = _hits(predictions, positive)
    ignored = _hits(predictions[~correct], unknown)
    return np.array([correct.sum(), (~ignored).sum(), len(positive) - correct.sum()])


def f_measure(counts: np.ndarray) -> np.ndarray:
    """From the counts `(3, ...)` of correct, false and missed events."""
    correct, false, missed = counts
    return 2 * correct / np.maximum(1, 2 * correct + false + missed)


def across_subsets(measures: Sequence[np.ndarray]) -> np.ndarray:
    """The harmonic mean."""
    with np.errstate(divide="ignore"):
        return len(measures) / (1 / np.array(measures)).sum(0)
