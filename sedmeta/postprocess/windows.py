"""Joining the scores of a recording's consecutive windows."""

import numpy as np

from sedmeta.core.events import FrameScores, Timeline


def place_windows(values: np.ndarray, timeline: Timeline, step_seconds: float) -> FrameScores:
    """Each clip's scores, from those `(windows, steps, classes)` of its consecutive windows."""
    durations = timeline.reference.durations
    assert durations is not None
    onset = timeline.start[:, None] + np.arange(values.shape[1]) * step_seconds
    offset = onset + step_seconds
    continued = np.flatnonzero(np.diff(timeline.clip) == 0)
    offset[continued, -1] = timeline.start[continued + 1]
    offset = np.minimum(offset, durations[timeline.clip, None])
    within = offset > onset + 1e-5  # the padding after a short clip is not part of it
    lengths = np.bincount(timeline.clip, within.sum(1)).astype(int)
    return FrameScores(values[within], onset[within].round(6), offset[within].round(6), lengths)
