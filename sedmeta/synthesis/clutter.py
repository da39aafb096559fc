"""Generated sounds of no class: backgrounds, rumble and distractors."""

import numpy as np
from scipy.signal import lfilter

from sedmeta.synthesis.acoustics import equalise, gain, log_uniform
from sedmeta.synthesis.mixing import coloured_noise, hiss, level


def _wander(rng: np.random.Generator, length: int, step: float) -> np.ndarray:
    """`(length,)`, in straight lines through normal draws about `step` samples apart."""
    step = max(1, min(round(step), length))
    points = rng.standard_normal((length // step + 2, 1), np.float32)
    lines = points[:-1] + np.diff(points, axis=0) * (np.arange(step, dtype=np.float32) / step)
    return lines.ravel()[:length]


def _gusts(rng: np.random.Generator, length: int, rate: int) -> np.ndarray:
    """A slowly changing gain `(length,)`."""
    return np.exp(rng.uniform(0, 0.6) * _wander(rng, length, log_uniform(rng, 0.1, 3) * rate))


def _harmonics(rng: np.random.Generator, cycles: np.ndarray) -> np.ndarray:
    """A tone of random timbre, whose fundamental has `cycles` `(length,)` to a sample."""
    count = int(np.clip(0.5 / cycles.max(), 1, rng.integers(1, 9)))
    phase = (2 * np.pi * (np.cumsum(cycles, dtype=float) % 1)).astype(np.float32)
    return np.sum([rng.uniform(0.2, 1) / n * np.sin(n * phase) for n in range(1, count + 1)], 0)


def ambience(rng: np.random.Generator, length: int, rate: int) -> np.ndarray:
    """A background `(length,)`: coloured noise, which may come in gusts, crackle or hum."""
    noise = coloured_noise(rng, length)
    if rng.random() < 0.5:
        noise *= _gusts(rng, length, rate)
    loudness = level(noise)
    if rng.random() < 0.3:
        drops = rng.integers(length, size=rng.poisson(log_uniform(rng, 2, 200) * length / rate))
        noise[drops] += loudness * log_uniform(rng, 2, 15) * rng.laplace(size=len(drops))
    if rng.random() < 0.15:
        hum = _harmonics(rng, np.full(length, log_uniform(rng, 0.003, 0.4)))
        noise += loudness * gain(rng.uniform(-15, 0)) * hum
    return equalise(rng, noise, 12) if rng.random() < 0.5 else noise


def rumble(rng: np.random.Generator, length: int, rate: int) -> np.ndarray:
    """Wind on the microphone, or distant traffic: `(length,)` at a level of 1."""
    noise = _wander(rng, length, rate / log_uniform(rng, 40, 400)) * _gusts(rng, length, rate)
    return noise / level(noise)


def distractor(rng: np.random.Generator, longest: int, rate: int) -> np.ndarray:
    """One to six clicks, thuds, rustles or whistles alike, in at most `longest` samples."""
    length = min(longest, max(16, round(log_uniform(rng, 0.02, 1.5) * rate)))
    if rng.random() < 0.4:
        glide = rng.uniform(0, 0.3) * _wander(rng, length, length / log_uniform(rng, 1, 10))
        sound = _harmonics(rng, np.minimum(0.45, log_uniform(rng, 0.01, 0.35) * np.exp2(glide)))
    else:
        radius, angle = 1 - log_uniform(rng, 0.01, 0.5), np.pi * log_uniform(rng, 0.01, 0.9)
        sound = lfilter([1], [1, -2 * radius * np.cos(angle), radius**2], hiss(rng, length))
    time = np.linspace(0, 1, length)
    sound = sound * np.exp(-rng.uniform(0, 8) * time) * np.sin(np.pi * time) ** rng.uniform(0.1, 1)
    pauses = rng.uniform(0.05, 0.5, rng.integers(1, 7)) * rate
    starts = np.cumsum(length + pauses).astype(int)
    starts = starts[starts - starts[0] + length <= min(longest, 3 * rate)] - starts[0]
    series = np.zeros(starts[-1] + length, np.float32)
    for start in starts:
        series[start : start + length] = sound * gain(rng.uniform(-6, 0))
    return series
