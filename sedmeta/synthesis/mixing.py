"""What soundscapes are mixed from: isolated sounds, with their times known, and noise."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from sedmeta.synthesis.activity import active_spans

_FADE_SECONDS = 0.005


class Sound(NamedTuple):
    """Trimmed of silence, at a level of 1 while it sounds."""

    samples: np.ndarray
    spans: list[tuple[int, int]]
    is_cut: bool  # to fit in a soundscape


def level(samples: np.ndarray) -> float:
    """The root mean square."""
    return float(np.sqrt(np.square(samples).mean()))


def isolate(samples: np.ndarray, rate: int, longest: int) -> Sound | None:
    """At most `longest` samples from where the sound starts; None if there is only silence."""
    samples = samples - samples.mean()
    # The padding completes the last frame, which may hold much of a short call.
    padded = np.pad(samples, (0, rate // 100))
    spans = [(a, min(b, len(samples))) for a, b in active_spans(padded, rate, decibels=25)]
    if not spans:
        return None
    first, last = spans[0][0], spans[-1][1]
    spans = [
        (start - first, min(stop - first, longest))
        for start, stop in spans
        if start - first < longest
    ]
    sound = samples[first : first + spans[-1][1]].copy()
    sound /= level(np.concatenate([sound[start:stop] for start, stop in spans]))
    fade = np.linspace(0, 1, min(round(_FADE_SECONDS * rate), len(sound) // 8), dtype=np.float32)
    sound[: len(fade)] *= fade
    sound[len(sound) - len(fade) :] *= fade[::-1]
    return Sound(sound, spans, last - first > longest)


def hiss(rng: np.random.Generator, length: int) -> np.ndarray:
    """White noise `(length,)`."""
    return rng.standard_normal(length, np.float32)


def coloured_noise(rng: np.random.Generator, length: int) -> np.ndarray:
    """`(length,)`, falling off above a random frequency."""
    pole = np.array([1, -rng.uniform(0.5, 0.99)], np.float32)
    return lfilter(np.ones(1, np.float32), pole, hiss(rng, length))


def with_peak(samples: np.ndarray, peak: float) -> np.ndarray:
    """Scaled so that the largest sample has this size."""
    return samples * (peak / max(samples.max(), -samples.min(), 1e-9))


def background_or_hiss(rng: np.random.Generator, number: int, background: np.ndarray) -> np.ndarray:
    """For a scene without events: every third `number` has the hiss of a failed microphone."""
    return hiss(rng, len(background)) if number % 3 == 1 else background
