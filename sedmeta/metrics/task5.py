"""The F-measure of DCASE Task 5, few-shot detection."""

from collections.abc import Sequence

import numpy as np

from sedmeta.metrics.intervals import matched, meeting_pairs

SHOTS = 5
_LEAST_OVERLAP = 0.3


def _hits(predictions: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Which predictions match an event, one to one. Both are `(count, 2)`."""
    of_found, of_event = meeting_pairs(
        (np.zeros(len(predictions)), predictions[:, 0], predictions[:, 1]),
        (np.zeros(len(events)), events[:, 0], events[:, 1]),
    )
    pairs = np.stack([predictions[of_found], events[of_event]])
    shared = pairs[..., 1].min(0) - pairs[..., 0].max(0)
    fits = shared > _LEAST_OVERLAP * (pairs[..., 1].max(0) - pairs[..., 0].min(0))
    return matched(of_found[fits], of_event[fits], len(predictions))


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


def f_measure(counts: np.ndarray) -> float:
    """From the counts of correct, false and missed events."""
    correct, false, missed = counts
    return float(2 * correct / max(1, 2 * correct + false + missed))


def across_subsets(measures: Sequence[float]) -> float:
    """The harmonic mean."""
    return len(measures) / sum(1 / measure for measure in measures) if all(measures) else 0.0
