"""What the page has of one event: a spectrogram of it and its surroundings, and their sound."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soxr
from PIL import Image

from sedmeta.audio.decoding import heard_blocks
from sedmeta.audio.opening import AudioFile
from sedmeta.audio.spectrogram import in_bands, pooled_power
from sedmeta.core.errors import require
from sedmeta.tables.annotations import Annotation

Band = tuple[float, float]

_COLUMNS, _ROWS = 640, 256
_LONGEST_WINDOW = 2048  # samples, beyond which the rows show nothing more
_ULTRASONIC_HZ, _INFRASONIC_HZ = 15_000, 100  # for a laptop's speakers and a grown-up's ears
_PLAYED_RATE, _PLAYED_BITS = 32_000, 64_000
_LEAD_SECONDS = 0.4  # as played, before and after the event


class Excerpt(NamedTuple):
    """Times are the recording's."""

    picture: bytes  # JPEG, in grey
    sound: bytes  # MP3
    seen: tuple[float, float]
    heard: tuple[float, float]
    top_hz: float
    warp: int  # frequency grows with this power of the height
    band: Band | None
    slowed: float


@dataclass(frozen=True)
class Source:
    """An open recording, and the channel to hear; None for all."""

    file: AudioFile
    path: Path
    channel: int | None

    def around(self, event: Annotation, margin: float) -> tuple[float, float]:
        """The event's times with a margin, within the recording."""
        seconds = self.file.frames / self.file.rate
        return max(0, event.onset - margin), min(seconds, event.offset + margin)

    def blocks(self, span: tuple[float, float], rate: float) -> Iterator[np.ndarray]:
        """Mono samples, resampled to `rate`."""
        blocks = heard_blocks(self.file, self.path, *span, self.channel)
        if rate == self.file.rate:
            yield from blocks
            return
        resampler = soxr.ResampleStream(self.file.rate, rate, 1, quality="MQ")
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def excerpt_of(
    event: Annotation, source: Source, usual_band: Band | None, longest_sound: float
) -> Excerpt:
    """`usual_band` is the label's, so that its events share one frequency axis."""
    nyquist, length = source.file.rate / 2, event.offset - event.onset
    require(
        event.onset < source.file.frames / source.file.rate,
        f"{source.path} ends before the event at {event.onset:g} s.",
    )
    low, high = event.low_hz or 0, min(event.high_hz or nyquist, nyquist)
    band = (low, high) if low < high and high - low < 0.99 * nyquist else None
    top, warp = nyquist, 1 if nyquist > 50_000 else 2
    if band and usual_band:
        top = min(nyquist, max(1.5 * usual_band[1], 1.2 * high, 20))
        warp = 1 if usual_band[0] > top / 30 else warp
    margin = max(length / 8, min(0.8, 3 * length), 100 / top) if length else 2000 / top
    power, seen = _spectrogram(source, source.around(event, margin), top, warp)
    times = np.linspace(*seen, len(power))
    step = (seen[1] - seen[0]) / len(power)
    inside = (times > event.onset - step) & (times < event.offset + step)
    hertz = top * ((np.arange(_ROWS) + 0.5) / _ROWS) ** warp
    # Without a band, a thud or a gust of wind would pass for infrasound.
    may_rumble = length >= 1 and (band is not None or nyquist <= 2000)
    slowed = _slowing(sum(band) / 2 if band else _pitch(power, inside, hertz), may_rumble)
    start, stop = source.around(event, _LEAD_SECONDS / slowed)
    heard = start, min(stop, start + longest_sound / slowed)
    picture = _as_jpeg(power, inside, (hertz >= low) & (hertz <= high))
    sound = _as_mp3(np.concatenate(list(source.blocks(heard, _PLAYED_RATE * slowed))))
    return Excerpt(picture, sound, seen, heard, top, warp, band, slowed)


def _spectrogram(
    source: Source, span: tuple[float, float], top: float, warp: int
) -> tuple[np.ndarray, tuple[float, float]]:
    """Power `(columns, rows)`, and the times of its two edges."""
    rate = source.file.rate if 5 * top > source.file.rate else 2.5 * top
    samples = (span[1] - span[0]) * rate
    # This window blurs as many pixels across as it does up.
    window = max(16, round(1.5 * math.sqrt(samples * rate / top * warp * _ROWS / _COLUMNS)))
    window = min(window, _LONGEST_WINDOW)
    pool = math.ceil(samples / _COLUMNS / window)
    hop = max(1, min(window, round(samples / _COLUMNS / pool)))
    size = 2 ** math.ceil(math.log2(max(window, warp * _ROWS * rate / top)))
    power = pooled_power(source.blocks(span, rate), window, hop, pool, size)
    require(len(power), f"{source.path} is too short to draw at {span[0]:g} s.")
    start = span[0] + (window - hop) / 2 / rate
    edges = top * np.linspace(0, 1, _ROWS + 1) ** warp
    return in_bands(power, edges / rate), (start, start + len(power) * hop * pool / rate)


def _pitch(power: np.ndarray, inside: np.ndarray, hertz: np.ndarray) -> float:
    """Where an event stands out from its surroundings; or if it does not, the middle row."""
    if inside.all() or not inside.any():
        return float(hertz[_ROWS // 2])
    level, background = power[inside].mean(0), np.sort(power[~inside], 0)[np.sum(~inside) // 2]
    contrast = level / (background + 1e-5 * level.max() + 1e-30)
    weights = np.cumsum(np.square(contrast, dtype=np.float64))
    return float(hertz[np.searchsorted(weights, weights[-1] / 2)])


def _slowing(hertz: float, may_rumble: bool) -> float:
    """Tenfold, as bat detectors do, or more if that is still shrill; tenfold up for a rumble."""
    if hertz > _ULTRASONIC_HZ:
        return 10 * math.ceil(hertz / 100_000)
    return 0.1 if may_rumble and hertz < _INFRASONIC_HZ else 1


def _as_jpeg(power: np.ndarray, inside: np.ndarray, in_band: np.ndarray) -> bytes:
    """From black at the background's level to white at the event's peak."""
    levels = 10 * np.log10(power + 1e-20)
    if len(around := levels[~inside][::2]):  # dim what is steady, or rumble outshines a call
        steady = np.sort(around, axis=0)[len(around) // 4]
        levels -= 0.7 * (steady - np.median(steady)).clip(0)
    box = levels[inside][:, in_band]
    peak = box.max() if box.size else levels.max()
    floor = max(np.median(levels[::8, ::4]) - 3, peak - 65)
    shades = (255 * (levels - floor) / max(peak - floor, 25)).clip(0, 255).astype(np.uint8)
    content = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(shades.T[::-1])).save(content, "JPEG", quality=50)
    return content.getvalue()


def _as_mp3(samples: np.ndarray) -> bytes:
    """At full volume. FFmpeg's encoder can be told to hurry, and libsndfile's cannot."""
    samples = samples - samples.mean() if len(samples) else np.zeros(1, np.float32)
    ramp = np.minimum(1, np.arange(len(samples), dtype=np.float32) / (0.005 * _PLAYED_RATE))
    samples *= ramp * ramp[::-1] * (0.8 / max(float(np.abs(samples).max()), 1e-6))
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate, content = _PLAYED_RATE, io.BytesIO()
    with av.open(content, "w", format="mp3") as file:
        options = {"compression_level": "7", "b": str(_PLAYED_BITS)}
        stream = file.add_stream("libmp3lame", _PLAYED_RATE, options, layout="mono")
        assert isinstance(stream, av.AudioStream)
        file.mux([*stream.encode(frame), *stream.encode()])
    return content.getvalue()
