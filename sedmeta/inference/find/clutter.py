"""Made-up gusts, drops, hums and chatter, which teach a search what weather and machines are."""

import numpy as np
from scipy.special import expit

from sedmeta.inference.find.analysis import Analysis

_SPECKLE_FRAMES = 2048


def stretched(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`values` between their rows, at fractional `positions` before the last."""
    whole = positions.astype(int)
    part = (positions - whole).astype(np.float32).reshape(-1, *[1] * (values.ndim - 1))
    return values[whole] * (1 - part) + values[whole + 1] * part


class Clutter:
    """Random sounds as contrast `(frames, bands)`."""

    def __init__(self, analysis: Analysis, rng: np.random.Generator) -> None:
        self.rng, self.bands, averaged = rng, len(analysis.centres), analysis.averaged
        speckle = rng.standard_gamma(averaged, (_SPECKLE_FRAMES, self.bands)) / averaged
        self.speckle = speckle.astype(np.float32)

    def between(self, low: float, high: float) -> float:
        """A random number, evenly in its logarithm."""
        return low * (high / low) ** self.rng.random()

    def curve(self, length: int, scale: float, *width: int) -> np.ndarray:
        """`(length, *width)`: normal noise that changes over `scale` steps."""
        knots = self.rng.standard_normal((int(length / scale) + 3, *width), np.float32)
        return stretched(knots, np.arange(length) / scale + self.rng.random())

    def field(self, frames: int, in_time: float, in_bands: float) -> np.ndarray:
        """`(frames, bands)`: normal noise that is smooth both ways."""
        knots = self.curve(self.bands, in_bands, int(frames / in_time) + 2).T
        return stretched(knots, np.arange(frames) / in_time)

    def hiss(self, frames: int) -> np.ndarray:
        """Steady noise."""
        return self.speckle[self.rng.integers(_SPECKLE_FRAMES - frames) :][:frames]

    def roughness(self, frames: int) -> np.ndarray:
        """Gains that make steady noise restless."""
        wobble = self.field(frames, self.between(2, 12), self.rng.uniform(1, 8))
        wobble += self.curve(frames, self.rng.uniform(1, 12), 1) + 0.7
        return np.exp(wobble * self.rng.uniform(0.1, 0.7))

    def sounds(self, frames: int) -> np.ndarray:
        """One to three kinds of sound at once."""
        kinds = self._gusts, self._drops, self._beats, self._hum, self._chatter
        total = np.zeros((frames, self.bands), np.float32)
        for kind in self.rng.integers(len(kinds), size=self.rng.integers(1, 4)):
            sound = kinds[kind](frames)
            total += sound * (self.between(3, 500) / (sound.max() + 1e-9))
        return total * self.hiss(frames)

    def weather(self, frames: int) -> np.ndarray:
        """Restless noise, mostly with sounds in it."""
        contrast = self.hiss(frames) * self.roughness(frames)
        return self.muffled(contrast + self.sounds(frames) * (self.rng.random() < 2 / 3))

    def muffled(self, contrast: np.ndarray) -> np.ndarray:
        """Now and then, as a recorder with less bandwidth would hear it."""
        if self.rng.random() < 0.2:
            contrast[:, self.rng.integers(self.bands // 2, self.bands) :] = 1
        return contrast

    def _colour(self) -> np.ndarray:
        broad = self.curve(self.bands, self.between(4, 40)) * self.between(0.5, 2.5)
        return np.exp(broad + self.curve(self.bands, self.between(1, 2)) * self.between(0.1, 1.2))

    def _gusts(self, frames: int) -> np.ndarray:
        swell = self.curve(frames, self.between(1, 40), 1) * self.between(0.5, 2)
        return np.exp(swell) * self._colour()

    def _drops(self, frames: int) -> np.ndarray:
        hits = (self.rng.random(frames) < self.between(0.01, 0.3)) * self.rng.lognormal(size=frames)
        return self._ringing(hits, self.between(0.3, 6))

    def _beats(self, frames: int) -> np.ndarray:
        period = self.between(2.5, 16)
        hits = np.diff((np.arange(frames + 1) / period + self.rng.random()) // 1)
        return self._ringing(hits * self.rng.lognormal(0, 0.4, frames), self.between(0.2, 1))

    def _ringing(self, hits: np.ndarray, decay: float) -> np.ndarray:
        return np.convolve(hits, np.exp(-np.arange(30) / decay))[: len(hits), None] * self._colour()

    def _hum(self, frames: int) -> np.ndarray:
        time = np.arange(frames)[:, None] - self.rng.uniform(0, 0.7 * frames)
        rise = expit(time / self.between(0.3, 6))
        return rise * expit((self.between(20, 100) - time) / self.between(0.3, 6)) * self._colour()

    def _chatter(self, frames: int) -> np.ndarray:
        field = self.field(frames, self.between(1.5, 12), self.between(1, 10))
        return np.exp(field * self.between(0.7, 2))
