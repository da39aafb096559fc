"""From the network's frames to events, each with its own start, end and band."""

import itertools

import numpy as np

from sedmeta.inference.find.analysis import Analysis

_LEAST_INSIDE = 0.15
_LEAST_VALLEY = 0.2  # between the centres of two events that touch
_BAND_RANGE = 0.01  # of the event's greatest contrast
_AUDIBLE = 4.0  # contrast


def candidates(probabilities: np.ndarray) -> np.ndarray:
    """Spans `(events, 2)` in frames, from probabilities `(frames, 2)` of inside and centre."""
    inside, centre = probabilities.T
    runs = np.flatnonzero(np.diff(inside > _LEAST_INSIDE, prepend=False, append=False))
    spans = []
    for first, last in runs.reshape(-1, 2).tolist():
        cuts = [first, *(first + valley for valley in _valleys(centre[first:last])), last]
        for start, stop in itertools.pairwise(cuts):
            own = inside[start:stop] / inside[start:stop].max()
            on, off = np.flatnonzero(own >= 0.5)[[0, -1]].tolist()
            # A frame at the edge is as probable as the event's share of it.
            early, late = own[max(0, on - 1) : on + 1].sum(), own[off : off + 2].sum()
            spans.append((start + on + 1 - float(early), start + off + float(late)))
    return np.reshape(spans, (-1, 2))


def _valleys(curve: np.ndarray) -> list[int]:
    """The lowest frames between peaks that rise well above them."""
    found, top, bottom, lowest = [], 0.0, 0.0, 0
    for frame, value in enumerate(curve.tolist()):
        if min(top, value) - bottom >= _LEAST_VALLEY:
            found.append(lowest)
            top = bottom = value
        elif value >= top:
            top = bottom = value
        elif value < bottom:
            bottom, lowest = value, frame
    return found


def excerpt(frames: np.ndarray, span: np.ndarray) -> np.ndarray:
    """The frames that a span touches."""
    return frames[int(span[0]) : max(int(span[0]) + 1, int(np.ceil(span[1])))]


def strength(contrast: np.ndarray) -> float:
    """The mean of an event's loudest cells."""
    count = max(3, contrast.size // 40)
    return float(np.partition(contrast.ravel(), -count)[-count:].mean()) + 1e-3


def band(event: np.ndarray, analysis: Analysis) -> tuple[float, float]:
    """In Hz: where an event's contrast `(frames, bands)` is within 20 dB of its greatest."""
    profile = event.mean(0)
    least = min(max(_BAND_RANGE * profile.max(), _AUDIBLE), profile.max() / 2)
    ends = np.flatnonzero(profile >= least)[[0, -1]]
    low, high = analysis.centres[ends] + analysis.widths[ends] * [-0.25, 0.25]
    return max(analysis.low_hz, float(low)), min(analysis.high_hz, float(high))
