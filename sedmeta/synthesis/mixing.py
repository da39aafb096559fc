"""Mixing isolated sounds into a background, with their times known."""

from collections.abc import Sequence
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
    spans = active_spans(samples, rate, decibels=25)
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
    fade = np.linspace(0, 1, min(round(_FADE_SECONDS * rate), len(sound) // 2), dtype=np.float32)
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


def empty_scene(rng: np.random.Generator, number: int, background: np.ndarray) -> np.ndarray:
    """A scene without events, from which a detector learns to stay quiet.

    It is the background or, for every third `number`, the hiss of a failed microphone.
    """
    return mix_scene(
        rng, hiss(rng, len(background)) if number % 3 == 1 else background, [], (0, 0)
    )[0]


def mix_scene(
    rng: np.random.Generator,
    background: np.ndarray,
    sounds: Sequence[Sound],
    snr: tuple[float, float],
) -> tuple[np.ndarray, list[int]]:
    """The scene, and where each sound starts. `snr` is the range of their levels, in decibels."""
    scene, starts = background / max(level(background), 1e-9), []
    for sound in sounds:
        starts.append(int(rng.integers(len(scene) - len(sound.samples) + 1)))
        scene[starts[-1] : starts[-1] + len(sound.samples)] += sound.samples * 10 ** (
            rng.uniform(*snr) / 20
        )
    scene *= rng.uniform(0.2, 0.9) / max(scene.max(), -scene.min(), 1e-9)
    return scene, starts
