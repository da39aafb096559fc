"""From frame scores to events."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from sedmeta.contracts.batches import Timeline
from sedmeta.contracts.events import Events, FrameScores


def mirrored_frames(lengths: np.ndarray, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Frame indices that mirror each clip `margin` frames past both ends, and which are its own."""
    padded = lengths + 2 * margin
    position = np.arange(padded.sum()) - np.repeat(np.cumsum(padded) - padded + margin, padded)
    length, start = np.repeat(lengths, padded), np.repeat(np.cumsum(lengths) - lengths, padded)
    folded = position % (2 * length)
    return start + np.minimum(folded, 2 * length - 1 - folded), (position >= 0) & (
        position < length
    )


def median_filtered(scores: FrameScores, windows: Sequence[int]) -> FrameScores:
    """Each class smoothed over its own odd number of frames, within each clip."""
    # All clips in one line, because SciPy's one-dimensional filter is by far its fastest.
    frames, own = mirrored_frames(scores.lengths, max(windows) // 2)
    values = np.empty(scores.values.shape, scores.values.dtype, order="F")
    for label, window in enumerate(windows):
        values[:, label] = median_filter(scores.of_class(label)[frames], window)[own]
    return replace(scores, values=values)


def runs_of(frames: np.ndarray, clip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each unbroken run within one clip starts and ends, as positions in sorted `frames`."""
    continues = (np.diff(frames) == 1) & (np.diff(clip[frames]) == 0)
    ends = np.ones(min(len(frames), 1), bool)
    return np.flatnonzero(np.r_[ends, ~continues]), np.flatnonzero(np.r_[~continues, ends])


def events_above(scores: FrameScores, thresholds: Sequence[float]) -> Events:
    """Runs of frames above each class's threshold. An event's confidence is its peak."""
    found = []
    for label, threshold in enumerate(thresholds):
        values = scores.of_class(label)
        frames = np.flatnonzero(values > threshold)
        first, last = runs_of(frames, scores.clip)
        peaks = np.maximum.reduceat(values[frames], first).astype(float)
        onsets, offsets = scores.onset[frames[first]], scores.offset[frames[last]]
        found.append(
            Events(scores.clip[frames[first]], np.full(len(first), label), onsets, offsets, peaks)
        )
    return Events.joined(found)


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
