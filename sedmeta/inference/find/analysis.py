"""A spectrogram fitted to a few marked events: their length sets its pace, their band its range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import inspect_audio, read_audio, stream_audio
from sedmeta.core.errors import require
from sedmeta.inference.find.examples import Mark, Track

FRAMES_PER_EVENT = 12
MOST_BANDS = 48
_WINDOWS_PER_EVENT = 5
_USUAL_WINDOW_SECONDS, _LONGEST_WINDOW_SECONDS = 0.04, 0.128  # a narrow band needs the longer
_RANGE = 1e-7  # of power below the examples' peak, under which all is background
_SAMPLES_PER_PASS = 2**17  # stay in the cache
_EXAMPLES_HEARD = 16


@dataclass(frozen=True)
class Analysis:
    """The settings of a spectrogram, and the means to compute it."""

    rate: int
    window: int  # samples
    hop: int
    pool: int  # spectra averaged into one frame
    low_hz: float
    high_hz: float
    floor: float = 0.0  # the least power that counts
    longest: int = 0  # the frames of the longest example

    @classmethod
    def for_examples(cls, examples: Sequence[Mark], band: Sequence[float] | None = None) -> Self:
        """Settings that suit the examples' median length, and `band` or else their own."""
        rate = max(inspect_audio(path).rate for path in {mark.track.path for mark in examples})
        seconds = float(np.median([mark.seconds for mark in examples]))
        span = rate * min(seconds / _WINDOWS_PER_EVENT, _LONGEST_WINDOW_SECONDS)
        window = 2 ** max(4, round(np.log2(span)))
        sample = examples[evenly_spaced(_EXAMPLES_HEARD, len(examples))]
        plain = cls(rate, window, window // 2, 1, 0, rate / 2)
        low, high = band or _marked_band(examples, rate) or plain._band_of(sample, seconds)
        high = min(high, rate / 2)
        require(low < high, f"The examples' recordings hold nothing above {rate / 2:.0f} Hz.")
        while window > max(16, _USUAL_WINDOW_SECONDS * rate):
            if (high - low) * window / rate <= 4 * MOST_BANDS:
                break
            window //= 2
        step = seconds * rate / FRAMES_PER_EVENT
        pool = int(np.ceil(step / (window / 2)))
        fitted = cls(rate, window, max(window // 8, round(step / pool)), pool, low, high)
        peak = np.median([fitted._bands(fitted._samples_of(mark)).max() for mark in sample])
        longest = max(mark.seconds for mark in examples) / fitted.frame_seconds
        return replace(fitted, floor=max(_RANGE * float(peak), 1e-20), longest=round(longest))

    @property
    def frame_seconds(self) -> float:
        """The time between frames."""
        return self.hop * self.pool / self.rate

    @property
    def bin_hz(self) -> float:
        """The step between the frequencies of a spectrum."""
        return self.rate / self.window

    @cached_property
    def centres(self) -> np.ndarray:
        """Of the bands, in Hz: about evenly spaced in the square root of the frequency."""
        count = int(np.clip((self.high_hz - self.low_hz) / self.bin_hz, 8, MOST_BANDS))
        shift = MOST_BANDS * self.bin_hz / 4  # keeps the lowest bands from crowding into one bin
        low, high = np.sqrt([self.low_hz + shift, self.high_hz + shift]).tolist()
        return np.linspace(low, high, count + 2)[1:-1] ** 2 - shift

    @cached_property
    def widths(self) -> np.ndarray:
        """Of the bands, in Hz."""
        return np.maximum(np.gradient(self.centres), self.bin_hz)

    @cached_property
    def filters(self) -> np.ndarray:
        """`(bins, bands)`: triangles, from 0 Hz to the top of the last."""
        bins = np.fft.rfftfreq(self.window, 1 / self.rate)
        bins = bins[bins < self.centres[-1] + self.widths[-1]]
        triangles = (1 - np.abs(bins[:, None] - self.centres) / self.widths).clip(0)
        return (triangles / triangles.sum(0)).astype(np.float32)

    @property
    def averaged(self) -> np.ndarray:
        """`(bands,)`: about how many independent values each one's power is the mean of."""
        in_time = max(1, self.pool * min(1, 2 * self.hop / self.window))
        return np.maximum(1, 0.8 * self.widths / self.bin_hz) * in_time

    @cached_property
    def _taper(self) -> np.ndarray:
        return np.hanning(self.window + 2)[1:-1].astype(np.float32)

    def spectra(self, samples: np.ndarray, bins: int | None = None) -> np.ndarray:
        """Power `(spectra, bins)` of each whole window, in the lowest `bins` or in all."""
        windows = sliding_window_view(samples, self.window)[:: self.hop]
        spectrum = scipy.fft.rfft(windows * self._taper)[:, :bins]
        return spectrum.real**2 + spectrum.imag**2

    def _bands(self, samples: np.ndarray) -> np.ndarray:
        return self.spectra(samples, len(self.filters)) @ self.filters

    def frames(self, track: Track, first: int = 0, shown: bool = False) -> Iterator[np.ndarray]:
        """Blocks `(frames, bands)` of power, from the frame `first` on.

        Frame n is centred on (n + 0.5) * frame_seconds. `shown` is as for `stream_audio`.
        """
        start = first * self.hop * self.pool - (self.window - self.hop) // 2
        held = np.zeros(max(0, -start), np.float32)
        spare = np.zeros((0, len(self.centres)), np.float32)
        seconds = max(0, start) / self.rate
        for block in stream_audio(track.path, self.rate, seconds, track.channel, shown):
            for cut in range(0, len(block), _SAMPLES_PER_PASS):
                held = np.concatenate([held, block[cut : cut + _SAMPLES_PER_PASS]])
                if len(held) >= self.window:
                    bands = self._bands(held)
                    held, spare = held[len(bands) * self.hop :], np.concatenate([spare, bands])
                    whole, spare = np.split(spare, [len(spare) // self.pool * self.pool])
                    yield whole.reshape(-1, self.pool, whole.shape[1]).mean(1)

    def _samples_of(self, mark: Mark, margin: float = 0.0) -> np.ndarray:
        start, stop = max(0, mark.onset - margin), mark.offset + margin
        samples = read_audio(mark.track.path, self.rate, start, stop, mark.track.channel)
        return np.pad(samples, self.window // 2)

    def _band_of(self, examples: Sequence[Mark], seconds: float) -> tuple[float, float]:
        """Where the examples stand out from their surroundings, with room to spare."""
        contrasts = []
        for mark in examples:
            heard = self.spectra(self._samples_of(mark))
            heard = uniform_filter1d(heard, max(1, len(heard) // 4), axis=0)
            heard = uniform_filter1d(heard, 3, axis=1).max(0)
            around = self.spectra(self._samples_of(mark, min(8 * seconds, max(20, seconds / 2))))
            usual = uniform_filter1d(np.percentile(around, 40, axis=0), 3)
            least = 1e-6 * heard.max() + 1e-20
            contrasts.append(np.log((heard + least) / (usual.clip(0) + least)))
        contrast = np.mean(contrasts, axis=0)
        base = np.percentile(contrast, 20)
        weight = (contrast - base - (contrast.max() - base) / 4).clip(0) ** 2 + 1e-12
        low, high = np.searchsorted(np.cumsum(weight) / weight.sum(), [0.02, 0.98]).tolist()
        return max(0, 0.5 * low - 2) * self.bin_hz, (1.5 * high + 4) * self.bin_hz


def _marked_band(examples: Sequence[Mark], rate: int) -> tuple[float, float] | None:
    if not all(mark.high_hz and mark.high_hz > (mark.low_hz or 0) for mark in examples):
        return None
    # One odd box among five does not stretch it.
    low = np.quantile([mark.low_hz or 0 for mark in examples], 0.25, method="lower")
    high = np.quantile([mark.high_hz or 0 for mark in examples], 0.75, method="higher")
    return (0.75 * float(low), 1.25 * float(high)) if low < rate / 2 else None
