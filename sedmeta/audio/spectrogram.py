"""Spectrograms to look at, of sound of any length."""

from collections.abc import Iterable

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view


def pooled_power(
    blocks: Iterable[np.ndarray], window: int, hop: int, pool: int = 1, size: int | None = None
) -> np.ndarray:
    """Power `(columns, bins)` of consecutive mono `blocks`, in Hann windows padded to `size`.

    A column is the mean of `pool` spectra. The first window starts at the first sample.
    """
    taper = np.hanning(window + 2)[1:-1].astype(np.float32)
    held = np.zeros(0, np.float32)
    spare = np.zeros((0, (size or window) // 2 + 1), np.float32)
    columns = [spare]
    for block in blocks:
        held = np.concatenate([held, block])
        if len(held) >= window:
            spectra = scipy.fft.rfft(sliding_window_view(held, window)[::hop] * taper, size)
            held = held[len(spectra) * hop :]
            spare = np.concatenate([spare, np.square(np.abs(spectra))])
            whole, spare = np.split(spare, [len(spare) // pool * pool])
            columns.append(whole.reshape(-1, pool, whole.shape[1]).mean(1))
    return np.concatenate(columns)


def in_bands(power: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Mean power `(columns, bands)` between rising `edges`, which are fractions of the rate.

    A band narrower than a bin repeats it.
    """
    bins = np.round(edges * 2 * (power.shape[1] - 1)).astype(int)
    return np.add.reduceat(power, bins, axis=1)[:, :-1] / np.diff(bins).clip(1).astype(np.float32)
