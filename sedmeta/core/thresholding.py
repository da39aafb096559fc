"""From frame scores to events."""

from collections.abc import Sequence

import numpy as np

from sedmeta.core.events import Events, FrameScores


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
