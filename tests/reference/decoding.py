"""Decoding one clip and one class at a time."""

import itertools

import numpy as np
from scipy.ndimage import median_filter


def events(scores, window, threshold):
    """(clip, class, first frame, frame after the last) from `(clips, frames, classes)`."""
    found = []
    for clip, own in enumerate(scores):
        for label, active in enumerate((median_filter(own, (window, 1)) > threshold).T):
            changes = np.flatnonzero(np.diff(np.r_[False, active, False]))
            found += [(clip, label, *span) for span in changes.reshape(-1, 2)]
    return found


def boxes(scores, frames, merge_difference, merge_ratio):
    margin = 2 * frames + 1
    line = np.pad(scores.astype(float), margin)
    change = {
        edge: round(line[edge : edge + frames].mean() - line[edge - frames : edge].mean(), 9)
        for edge in range(frames, len(line) - frames + 1)
    }
    flats = [(value, list(edges)) for value, edges in itertools.groupby(change, change.get)]
    onsets, offsets = [], []
    for (before, _), (value, edges), (after, _) in zip(flats, flats[1:], flats[2:], strict=False):
        if before < value > after:
            onsets.append(edges[-1])
        elif before > value < after:
            offsets.append(edges[0])
    spans = list(zip(onsets, offsets, strict=True))
    merged = [list(spans[0])]
    for (start, stop), (next_start, next_stop) in itertools.pairwise(spans):
        peak = np.float32(max(line[start:stop].max(), line[next_start:next_stop].max()))
        dip = np.float32(line[stop:next_start].min())
        if peak - dip < merge_difference or peak < merge_ratio * dip:
            merged[-1][1] = next_stop
        else:
            merged.append([next_start, next_stop])
    boxed = np.zeros_like(line)
    for start, stop in merged:
        boxed[start:stop] = line[start:stop].mean()
    return boxed[margin:-margin]
