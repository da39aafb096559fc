"""Backgrounds from recordings that may hold the very sounds to be detected."""

import numpy as np
from scipy.fft import rfft

_BLOCK_SECONDS = 0.25
_BANDS = 12
_FLOOR_QUANTILE = 0.1
_MARGIN_DECIBELS = 2


def quiet_blocks(samples: np.ndarray, block: int) -> np.ndarray:
    """The numbers of the blocks in which no band rises much further than in the quietest.

    Each band is judged against its own floor, so that a faint call is seen beside loud rumble.
    Digital silence is no background, and is left out.
    """
    blocks = samples[: len(samples) // block * block].reshape(-1, block)
    live = np.flatnonzero(np.ptp(blocks, axis=1) > 0)
    if not len(live):
        return live
    # A window would hide a call at a block's edge.
    power = np.square(np.abs(rfft(np.diff(blocks[live]))))
    edges = np.unique((np.linspace(0, 1, _BANDS, endpoint=False) ** 2 * block / 2).astype(int))
    bands = 10 * np.log10(np.add.reduceat(power, edges, axis=1) + 1e-20)
    rise = (bands - np.quantile(bands, _FLOOR_QUANTILE, axis=0)).max(1)
    return live[rise <= np.quantile(rise, _FLOOR_QUANTILE) + _MARGIN_DECIBELS]


def lulls(
    rng: np.random.Generator, samples: np.ndarray, rate: int, length: int
) -> np.ndarray | None:
    """`(length,)` of a recording's quiet moments, in random order. None if it has none."""
    block = round(_BLOCK_SECONDS * rate)
    quiet = quiet_blocks(samples, block)
    if not len(quiet):
        return None
    overlap = block // 8
    hop = block - overlap
    chosen = rng.choice(quiet, length // hop + 2)
    pieces = samples[: len(samples) // block * block].reshape(-1, block)[chosen]
    pieces -= pieces.mean()
    rise = np.sin(np.linspace(0, np.pi / 2, overlap, dtype=np.float32))  # keeps the power
    pieces[1:, :overlap] = pieces[1:, :overlap] * rise + pieces[:-1, hop:] * rise[::-1]
    return pieces[:, :hop].ravel()[rng.integers(hop) :][:length]
