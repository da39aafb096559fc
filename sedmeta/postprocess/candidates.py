"""The thresholds and smoothings that tuning chooses among."""

import numpy as np

from sedmeta.postprocess.smoothing import Smoothing

# The nearest to the untuned choice come first, and so win ties.
THRESHOLDS = sorted(np.arange(2, 19) / 20, key=lambda threshold: abs(threshold - 0.5))
_MEDIAN_FACTORS = (1, 1.5, 0.7, 2, 0.4, 3, 0, 4.5)
_STEP_FILTER_SECONDS = (0.48, 0.32, 0.64)
_MERGING_LIMITS = ((0, 2), (0, 1.5), (0, 3), (0.2, 0), (0.15, 0), (0.3, 0))


def median_filters(seconds: float, step_seconds: float) -> list[Smoothing]:
    """Of lengths around `seconds`, which comes first."""
    lengths = (int(factor * seconds / step_seconds) for factor in _MEDIAN_FACTORS)
    return list(dict.fromkeys(Smoothing(length // 2 * 2 + 1) for length in lengths))


def bounding_boxes(step_seconds: float) -> list[Smoothing]:
    """With the step filters and merging limits that their authors try."""
    halves = (max(1, round(seconds / 2 / step_seconds)) for seconds in _STEP_FILTER_SECONDS)
    return [Smoothing(half, *own) for half in dict.fromkeys(halves) for own in _MERGING_LIMITS]
