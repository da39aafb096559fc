"""Joining the frame scores that several detectors give the same clips."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sedmeta.core.events import FrameScores


def mean_scores(members: Sequence[FrameScores]) -> FrameScores:
    """On the first member's frames, each of which takes the others' scores at its middle."""
    if len(members) == 1:
        return members[0]
    first, total = members[0], members[0].values.astype(float)
    # Clips are laid end to end, far enough apart for one search to serve them all.
    span = max(member.offset.max() for member in members) + 1
    middles = first.clip * span + (first.onset + first.offset) / 2
    for member in members[1:]:
        frames = np.searchsorted(member.clip * span + member.onset, middles, "right") - 1
        total += member.values[frames]
    return replace(first, values=(total / len(members)).astype(first.values.dtype))
