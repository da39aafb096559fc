"""Smoothing frame scores before they meet a threshold: median filters, or bounding boxes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d, median_filter

from sedmeta.core.events import FrameScores


class Smoothing(NamedTuple):
    """A median over `frames`; or, with either merging limit set, boxes from a step filter."""

    frames: int
    merge_difference: float = 0.0
    merge_ratio: float = 0.0

    @property
    def makes_boxes(self) -> bool:
        """Whether it forms bounding boxes, and is no median filter."""
        return bool(self.merge_difference or self.merge_ratio)


def smoothed(scores: FrameScores, settings: Sequence[Smoothing]) -> FrameScores:
    """Each class by its own setting, within each clip."""
    # All clips in one line, because SciPy's one-dimensional filters are by far its fastest.
    margin = max(s.frames + 1 if s.makes_boxes else s.frames // 2 for s in settings)
    frames, own = _mirrored_frames(scores.lengths, margin)
    values = np.empty(scores.values.shape, scores.values.dtype, order="F")
    for label, setting in enumerate(settings):
        line = scores.of_class(label)[frames]
        smooth = (
            _boxes(line * own, own, setting)
            if setting.makes_boxes
            else median_filter(line, setting.frames)
        )
        values[:, label] = smooth[own]
    return replace(scores, values=values)


def _mirrored_frames(lengths: np.ndarray, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Frame indices that mirror each clip `margin` frames past both ends, and which are its own."""
    padded = lengths + 2 * margin
    position = np.arange(padded.sum()) - np.repeat(np.cumsum(padded) - padded + margin, padded)
    length, start = np.repeat(lengths, padded), np.repeat(np.cumsum(lengths) - lengths, padded)
    folded = position % (2 * length)
    return start + np.minimum(folded, 2 * length - 1 - folded), (position >= 0) & (
        position < length
    )


def _boxes(line: np.ndarray, own: np.ndarray, setting: Smoothing) -> np.ndarray:
    """Change-point sound event bounding boxes (Ebbers, Germain, Wichern and Le Roux, 2024).

    Each box gets its mean score throughout, so a threshold decides whether an event is kept and
    no longer where it starts and ends.
    """
    step = np.repeat([-1.0, 1.0], setting.frames) / setting.frames
    change = correlate1d(line.astype(float), step, mode="constant").round(9)
    moves = np.flatnonzero(np.diff(change))
    rises = change[moves + 1] > change[moves]
    turns = np.flatnonzero(rises[:-1] != rises[1:])
    # Onsets and offsets in turn. Of a flat peak the last frame counts, of a flat trough the first.
    edges = np.where(rises[turns], moves[turns + 1], moves[turns] + 1)
    if len(edges) < 2:
        return np.zeros_like(line)
    peaks = np.maximum.reduceat(line, edges)[0::2]
    dips = np.minimum.reduceat(np.where(own, line, -np.inf), edges)[1:-1:2]
    higher = np.maximum(peaks[:-1], peaks[1:])
    shallow = (higher - dips < setting.merge_difference) | (
        higher < setting.merge_ratio * dips.clip(0)
    )
    edges = edges[np.r_[True, np.repeat(~shallow, 2), True]]
    lengths = np.diff(edges, prepend=0, append=len(line))
    means = np.r_[0, np.add.reduceat(line.astype(float), edges)] / lengths.clip(1)
    means[0::2] = 0
    return np.repeat(means, lengths)
