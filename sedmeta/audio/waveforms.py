"""Mixing channels, and finding where a waveform's energy lies."""

from pathlib import Path

import numpy as np

from sedmeta.audio.notices import notice

_PROBES = 1024  # samples of a block from which its power is estimated
_LEAST_SHARE_HEARD = 0.25


def as_mono(block: np.ndarray, path: Path) -> np.ndarray:
    """The mean `(samples,)` of `(samples, channels)`, with any that would cancel inverted."""
    channels = block.shape[1]
    scale = (2.0**-15 if block.dtype == np.int16 else 1.0) / channels
    if channels == 1:
        return block[:, 0] if scale == 1 else np.multiply(block[:, 0], scale, dtype=np.float32)
    block = block.astype(np.float32, copy=False)
    if (signs := polarities(block, path)) is not None:
        block = block * signs
    samples = block[:, 0] + block[:, 1]
    for channel in block.T[2:]:
        samples += channel
    samples *= scale
    return samples


def _probes(samples: np.ndarray) -> np.ndarray:
    """Evenly spaced, and close enough that a call of 10 ms is among them."""
    return samples[:: min(len(samples) // _PROBES | 1, 101)]


def polarities(block: np.ndarray, path: Path) -> np.ndarray | None:
    """Signs `(channels,)` that keep the channels from cancelling, with a notice; or None.

    They cancel if their sum has under half the power that unrelated channels would give it.
    """
    probes = _probes(block).astype(np.float32, copy=False)
    changes = probes[1:] - probes[:-1]  # free of any offset
    products = changes.T @ changes
    if 2 * products.sum() >= products.trace():
        return None
    notice("Channels in opposite phase, inverted so that they do not cancel", path)
    powers = products.diagonal()
    first_loud = np.argmax(powers > powers.max() / 2)
    return np.where(products[first_loud] < 0, -1, 1).astype(np.float32)


def notice_lost_band(before: np.ndarray, after: np.ndarray, rate: int, path: Path) -> None:
    """Report a file if resampling it down to `rate` took most of its power."""
    if len(after) >= _PROBES and _power(after) < _LEAST_SHARE_HEARD * _power(before):
        notice(f"Most of the sound lies above {rate / 2:g} Hz, where it is not heard", path)


def _power(samples: np.ndarray) -> float:
    probes = _probes(samples)
    return float(probes @ probes - probes.sum() ** 2 / len(probes)) / len(probes)


def loudest_start(samples: np.ndarray, length: int) -> int:
    """Where the `length` samples with the most energy begin."""
    if len(samples) <= length:
        return 0
    energy = np.concatenate([[0], np.cumsum(np.square(samples), dtype=np.float64)])
    return int(np.argmax(energy[length:] - energy[:-length]))
