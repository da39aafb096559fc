"""Hearing all of a clip that is longer than those that a model trained on."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sedmeta.audio.decoding import UNUSABLE_FILES
from sedmeta.audio.waveforms import loudest_start
from sedmeta.core.errors import SedmetaError, refuse_problems
from sedmeta.data.extraction import Heard

_OVERHANG = 0.01  # of a window: so little at a clip's end earns no window of its own
_BACKGROUND_DISCOUNT = 0.9


def cover(samples: np.ndarray, length: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Windows that span the clip, one of them its loudest, and weights that add up to 1.

    A window weighs by how far its level rises above the quietest one's, so that one call is not
    outvoted by the minute of background around it.
    """
    if len(samples) <= length:
        return [samples], np.ones(1)
    last, slack = len(samples) - length, _OVERHANG * length
    starts = list(range(loudest_start(samples, length) % length, last + 1, length))
    starts = [0] * (starts[0] > slack) + starts + [last] * (last - starts[-1] > slack)
    windows = [samples[start : start + length] for start in starts]
    levels = np.array([window.std() for window in windows], float)
    weights = levels - _BACKGROUND_DISCOUNT * levels.min() + 1e-12
    return windows, weights / weights.sum()


def draw_windows(clips: Sequence[Heard], most: int | None) -> np.ndarray:
    """`(windows, bands, frames)` that stand for one class, each as often as its weight asks.

    Every clip has an equal share. There are `most` windows at most, or one for each clip.
    """
    windows = [window for clip in clips for window in clip.features]
    count = max(len(clips), min(len(windows), most or len(windows)))
    edges = np.cumsum(np.concatenate([clip.weights for clip in clips]))
    chosen = np.searchsorted(edges, (np.arange(count) + 0.5) * len(clips) / count)
    return np.stack([windows[index] for index in chosen])


def all_heard(examples: Iterable[Heard | SedmetaError]) -> Iterator[Heard]:
    """The examples in turn, unless any are unusable: those are refused together."""
    results = list(examples)
    refuse_problems([str(r) for r in results if isinstance(r, SedmetaError)], UNUSABLE_FILES)
    return (result for result in results if isinstance(result, Heard))
