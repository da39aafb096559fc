"""Contrast: each band's power over its own running background, so that gain and hum drop out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sedmeta.inference.find.analysis import Analysis
from sedmeta.inference.find.examples import Track

BLOCK_FRAMES = 8192
_GROUP = 3  # frames averaged before they are ranked
_STEPS_PER_SIDE = 4
_LEAST_SIDE = 192  # frames
_QUANTILE = 0.25
_MEAN_OVER_QUANTILE = 1.3  # of steady noise, roughly


class Block(NamedTuple):
    """Contrast `(frames, bands)` from frame `first` on. Those in `own` are in no other block's."""

    contrast: np.ndarray
    first: int
    own: range


def side_frames(analysis: Analysis) -> int:
    """How far the background is measured on each side of a frame."""
    unit = _GROUP * _STEPS_PER_SIDE
    return max(_LEAST_SIDE, round(2.5 * analysis.longest / unit) * unit)


def over_background(power: np.ndarray, side: int, floor: float) -> np.ndarray:
    """Contrast `(frames, bands)`, which is about 1 in steady noise.

    The background is the greater of two low quantiles, of the `side` frames before and of those
    after. So noise that starts or stops is no event. Digital silence counts for neither.
    """
    frames, bands = power.shape
    padded = np.pad(power, ((0, -frames % _GROUP), (0, 0)), "edge")
    groups = padded.reshape(-1, _GROUP, bands).mean(1)
    is_silent = groups.max(1) <= 1e-3 * floor
    groups[is_silent] = np.inf
    step = side // _GROUP // _STEPS_PER_SIDE
    size = min(len(groups), side // _GROUP)
    ranked = np.sort(sliding_window_view(groups.T.copy(), size, axis=1)[:, ::step])
    heard = size - sliding_window_view(is_silent, size)[::step].sum(1)
    lows = ranked[:, np.arange(len(heard)), (_QUANTILE * heard).astype(int)].T
    lows[heard == 0] = 0
    knots = np.arange(frames // (step * _GROUP) + 2)
    before, after = (lows.take(k, axis=0, mode="clip") for k in (knots - _STEPS_PER_SIDE, knots))
    level = _MEAN_OVER_QUANTILE * np.maximum(before, after)[:, None] + np.float32(floor)
    ramp = np.linspace(0, 1, step * _GROUP, endpoint=False, dtype=np.float32)[:, None]
    background = (level[:-1] + ramp * np.diff(level, axis=0)).reshape(-1, bands)[:frames]
    return (power + np.float32(floor)) / background


def blocks(
    analysis: Analysis, track: Track, start: int = 0, stop: int | None = None
) -> Iterator[Block]:
    """The frames from `start` to `stop`, in blocks that overlap by enough to hide their edges."""
    side = side_frames(analysis)
    margin, size = 2 * side, max(1, BLOCK_FRAMES // side) * side
    first = max(0, start // side * side - margin)
    held: list[np.ndarray] = []
    end = first

    def block(power: np.ndarray, until: int) -> Block:
        return Block(over_background(power, side, analysis.floor), first, range(start, until))

    for frames in analysis.frames(track, first, shown=stop is None):
        held.append(frames)
        end += len(frames)
        while end >= (until := min(start + size, stop or start + size)) + margin:
            power = np.concatenate(held)
            yield block(power[: until + margin - first], until)
            if until == stop:
                return
            kept = max(0, until // side * side - margin)
            held, first, start = [power[kept - first :]], kept, until
    if end > start:
        yield block(np.concatenate(held), min(end, stop or end))
