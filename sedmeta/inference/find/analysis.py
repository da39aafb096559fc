"""A spectrogram fitted to a few marked events: their length sets its pace, their band its range."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from sedmeta.audio.decoding import inspect_audio, read_audio, stream_audio
from sedmeta.inference.find.examples import Marked

FRAMES_PER_EVENT = 16
_LONGEST_WINDOW_SECONDS = 0.064
_RANGE = 1e-5  # of power below the examples' peak, under which all is background


@dataclass(frozen=True)
class Analysis:
    """The settings of a spectrogram, and the means to compute it."""

    rate: int
    window: int  # samples
    hop: int
    pool: int  # spectra averaged into one frame
    low_hz: float
    high_hz: float
    floor: float = 0.0
    bands: int = 48  # at most

    @classmethod
    def for_examples(cls, examples: Marked) -> Self:
        """Settings that suit the examples' median length and their band."""
        rate = max(inspect_audio(path).rate for path in {path for path, _ in examples})
        samples = rate * float(np.median([event.offset - event.onset for _, event in examples]))
        window = 2 ** max(5, round(np.log2(min(samples / 6, _LONGEST_WINDOW_SECONDS * rate))))
        pool = max(1, int(np.ceil(samples / FRAMES_PER_EVENT / (window / 2))))
        hop = max(window // 8, round(samples / FRAMES_PER_EVENT / pool))
        whole = cls(rate, window, hop, pool, 0, rate / 2)
        heard, around = (whole._spectra_of(examples, margin) for margin in (0, 10))
        low, high = _marked_band(examples, rate) or whole._band_above(heard, around)
        banded = replace(whole, low_hz=low, high_hz=high)
        peak = np.median([(spectra @ banded.filters).max() for spectra in heard])
        return replace(banded, floor=max(_RANGE * float(peak), 1e-20))

    @property
    def frame_seconds(self) -> float:
        """The time between frames."""
        return self.hop * self.pool / self.rate

    @cached_property
    def centres(self) -> np.ndarray:
        """Of the bands, in Hz: evenly spaced in the square root of the frequency."""
        count = int(np.clip((self.high_hz - self.low_hz) * self.window / self.rate, 4, self.bands))
        return np.linspace(np.sqrt(self.low_hz), np.sqrt(self.high_hz), count + 2)[1:-1] ** 2

    @cached_property
    def filters(self) -> np.ndarray:
        """`(bins, bands)`: triangles."""
        bins = np.fft.rfftfreq(self.window, 1 / self.rate)
        reach = np.maximum(np.gradient(self.centres), bins[1])
        triangles = (1 - np.abs(bins[:, None] - self.centres) / reach).clip(0)
        return (triangles / triangles.sum(0)).astype(np.float32)

    def spectra(self, samples: np.ndarray) -> np.ndarray:
        """Power `(spectra, bins)` of each whole window."""
        taper = np.hanning(self.window).astype(np.float32)
        spectrum = scipy.fft.rfft(sliding_window_view(samples, self.window)[:: self.hop] * taper)
        return spectrum.real**2 + spectrum.imag**2

    def frames(self, path: Path) -> Iterator[np.ndarray]:
        """Blocks `(frames, bands)` of power. Frame n is centred on (n + 0.5) * frame_seconds."""
        held = np.zeros((self.window - self.hop) // 2, np.float32)
        spare = np.zeros((0, self.filters.shape[1]), np.float32)
        for block in stream_audio(path, self.rate):
            held = np.concatenate([held, block])
            if len(held) >= self.window:
                bands = self.spectra(held) @ self.filters
                held, spare = held[len(bands) * self.hop :], np.concatenate([spare, bands])
                whole, spare = np.split(spare, [len(spare) // self.pool * self.pool])
                yield whole.reshape(-1, self.pool, whole.shape[1]).mean(1)

    def above_background(self, power: np.ndarray) -> np.ndarray:
        """Log power over each band's own steady level, so that gain and hum do not matter."""
        return np.log1p(
            power / (np.percentile(power[:: len(power) // 2048 + 1], 25, axis=0) + self.floor)
        ).astype(np.float32)

    def _spectra_of(self, examples: Marked, lengths_around: float) -> list[np.ndarray]:
        found = []
        for path, event in examples:
            margin = min(lengths_around * (event.offset - event.onset), 10)
            samples = read_audio(
                path, self.rate, max(0, event.onset - margin), event.offset + margin
            )
            found.append(self.spectra(np.pad(samples, self.window // 2)))
        return found

    def _band_above(self, heard: list[np.ndarray], around: list[np.ndarray]) -> tuple[float, float]:
        """Where the examples stand out from their surroundings, with room to spare."""
        levels = np.array([np.percentile(spectra, 75, axis=0) for spectra in heard])
        usual = np.array([np.median(spectra, axis=0) for spectra in around])
        contrast = np.median(
            np.log10(levels + _RANGE * levels.max() + 1e-20)
            - np.log10(usual + _RANGE * levels.max() + 1e-20),
            axis=0,
        )
        hertz = np.fft.rfftfreq(self.window, 1 / self.rate)
        clear = hertz[contrast >= contrast.max() - 0.6 * (contrast.max() - contrast.min())]
        return max(0, 0.7 * clear[0] - 2 * hertz[1]), min(
            self.rate / 2, 1.2 * clear[-1] + 2 * hertz[1]
        )


def _marked_band(examples: Marked, rate: int) -> tuple[float, float] | None:
    if not all(event.high_hz and event.high_hz > (event.low_hz or 0) for _, event in examples):
        return None
    low = min(event.low_hz or 0 for _, event in examples)
    high = min(rate / 2, 1.1 * max(event.high_hz or 0 for _, event in examples))
    return (0.9 * low, high) if low < high else None
