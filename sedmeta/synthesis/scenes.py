"""One soundscape, from its background and sounds to what a microphone would record."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sedmeta.core.errors import require, require_fraction
from sedmeta.synthesis.acoustics import equalise, gain, reverberate
from sedmeta.synthesis.clutter import rumble
from sedmeta.synthesis.mixing import Sound, level, with_peak

_SHARE_IN_ROOMS = 0.6
_RUMBLE_DECIBELS = (-10, 15)  # over the background
_LIMITS = {
    "pitch": (0, 12),
    "speed": (1, 2),
    "reverb": (0, 10),
    "microphone": (0, 20),
    "level": (0, 40),
}


@dataclass(frozen=True)
class Variety:
    """How far soundscapes differ from each other. The fields are options of `synthesize`."""

    snr: tuple[float, float]
    pitch: float
    speed: float
    reverb: float
    microphone: float
    level: float
    rumble_share: float
    distractor_share: float
    field_share: float

    def __post_init__(self) -> None:
        require(self.snr[0] <= self.snr[1], "Give the lower signal-to-noise ratio first.")
        require(self.snr[0] >= -100 and self.snr[1] <= 100, "snr must lie within 100 dB of 0.")
        require_fraction(**{k: v for k, v in vars(self).items() if k.endswith("_share")})
        for name, (low, high) in _LIMITS.items():
            value = getattr(self, name)
            require(low <= value <= high, f"{name} must lie between {low} and {high}, not {value}.")


def mix_scene(
    rng: np.random.Generator,
    background: np.ndarray,
    sounds: Sequence[Sound],
    rate: int,
    variety: Variety,
) -> tuple[np.ndarray, list[int]]:
    """The scene, as long as the background, and the sample at which each sound starts."""
    scene, starts = np.zeros_like(background), []
    for sound in sounds:
        starts.append(int(rng.integers(len(scene) - len(sound.samples) + 1)))
        loudness = gain(rng.uniform(*variety.snr))
        scene[starts[-1] : starts[-1] + len(sound.samples)] += sound.samples * loudness
    if sounds and variety.reverb and rng.random() < _SHARE_IN_ROOMS:
        scene = reverberate(rng, scene, rate, variety.reverb)
    scene += background / max(level(background), 1e-9)
    if rng.random() < variety.rumble_share:
        scene += rumble(rng, len(scene), rate) * gain(rng.uniform(*_RUMBLE_DECIBELS))
    if variety.microphone:
        scene = equalise(rng, scene, variety.microphone)
    return with_peak(scene, 0.9 * gain(-variety.level * rng.random())), starts
