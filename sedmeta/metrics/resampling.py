"""The bootstrap over clips. A resample is a column of weights: how often it holds each clip."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from sedmeta._utils.seeds import generator
from sedmeta.core.errors import require

RESAMPLES = 1000
_FEWEST_RESAMPLES, _MOST_RESAMPLES = 100, 100_000
_NUMBERS_AT_ONCE = 2**19


def require_valid_resamples(resamples: int) -> None:
    """Refuse a number that gives no sound interval, or takes too long."""
    require(
        resamples == 0 or _FEWEST_RESAMPLES <= resamples <= _MOST_RESAMPLES,
        f"resamples must be 0, or lie between {_FEWEST_RESAMPLES} and {_MOST_RESAMPLES}.",
    )


def each_once(clips: int) -> np.ndarray:
    """The weights `(clips, 1)` of the clips as they are."""
    return np.ones((clips, 1))


def draw_weights(
    clips: Sequence[str], resamples: int, seed: int = 0, group: str = ""
) -> np.ndarray:
    """`(clips, resamples)`. They follow the names, so any two systems' resamples pair up."""
    rng, count = generator(f"resamples{group}", seed), len(clips)
    weights, order = np.empty((resamples, count), np.uint8), np.argsort(clips)
    for own in weights:
        own[order] = np.bincount(rng.integers(count, size=count), minlength=count)
    return weights.T


def in_chunks(weights: np.ndarray, rows: int = 0) -> Iterator[np.ndarray]:
    """The resamples, so few at a time that `rows` numbers for each take little memory."""
    size = max(8, _NUMBERS_AT_ONCE // max(rows, len(weights)))
    for first in range(0, weights.shape[1], size):
        yield np.ascontiguousarray(weights[:, first : first + size], float)


def tally(
    row: np.ndarray, clip: np.ndarray, shape: tuple[int, int], amounts: np.ndarray | None = None
) -> csr_array:
    """`(rows, clips)`: the sums of `amounts`, or counts. Times weights, it gives rows' totals."""
    sums = csr_array((np.ones(len(row)) if amounts is None else amounts, (row, clip)), shape, float)
    sums.eliminate_zeros()
    return sums


def mean_over_classes(figures: np.ndarray) -> np.ndarray:
    """From `(classes, ...)`, without the classes that have NaN. NaN where all do."""
    known = np.isfinite(figures).sum(0)
    return np.nansum(figures, 0) / np.where(known, known, np.nan)


def interval(replicates: np.ndarray) -> tuple[float, float] | None:
    """The middle 95% of those that have a figure."""
    known = replicates[np.isfinite(replicates)]
    return tuple(np.quantile(known, [0.025, 0.975]).tolist()) if len(known) else None
