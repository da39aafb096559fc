"""Rooms and microphones. Both are causal and delay nothing, so an onset stays where it was."""

import numpy as np
from scipy.signal import fftconvolve, lfilter, sosfilt

_ECHO_DECIBELS = (-15, 3)  # over the direct sound


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A draw for which each octave is as likely as another."""
    return float(low * (high / low) ** rng.random())


def gain(decibels: float) -> float:
    """The factor on amplitude."""
    return 10 ** (decibels / 20)


def reverberate(
    rng: np.random.Generator, samples: np.ndarray, rate: int, longest: float
) -> np.ndarray:
    """`(samples,)` with as much energy, in a room that fades by 60 dB within `longest` seconds."""
    taps = min(len(samples), 2 + round(rng.uniform(0.1, 1) * longest * rate))
    room = rng.standard_normal(taps) * np.geomspace(1, gain(-60), taps)
    room = lfilter([1], [1, -rng.uniform(0, 0.6)], room)  # walls and air absorb the treble
    room *= gain(rng.uniform(*_ECHO_DECIBELS)) / np.linalg.norm(room)
    room[0] = 1
    room /= np.linalg.norm(room)
    return fftconvolve(samples, room.astype(np.float32))[: len(samples)]


def equalise(rng: np.random.Generator, samples: np.ndarray, decibels: float) -> np.ndarray:
    """`(samples,)` with two peaks or dips within `decibels`, and each end cut by up to twice that.

    The ends are shelves, as a low-pass filter would leave a label on a call that it had removed.
    """
    bass, treble = (gain(-2 * decibels * rng.random()) for _ in range(2))
    flat = (1, 2**0.5, 1)
    sections = [
        _biquad((1, (2 * bass) ** 0.5, bass), flat, log_uniform(rng, 0.005, 0.06)),
        _biquad((treble, (2 * treble) ** 0.5, 1), flat, rng.uniform(0.3, 0.95)),
    ]
    for _ in range(2):
        root, width = gain(rng.uniform(-decibels, decibels) / 2), rng.uniform(0.5, 2)
        corner = log_uniform(rng, 0.02, 0.8)
        sections.append(_biquad((1, width * root, 1), (1, width / root, 1), corner))
    return sosfilt(np.array(sections, np.float32), samples)


def _biquad(above: tuple[float, ...], below: tuple[float, ...], corner: float) -> np.ndarray:
    """The bilinear transform of two quadratics in s. `corner` is a share of the whole band."""
    k = np.tan(np.pi * corner / 2)
    digital = np.array([above, below]) @ [[1, -2, 1], [k, 0, -k], [k * k, 2 * k * k, k * k]]
    return digital.ravel() / digital[1, 0]
