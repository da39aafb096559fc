"""Decoding with FFmpeg, through PyAV, what libsndfile cannot open or would cut short."""

import bisect
import functools
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from sedmeta.audio.notices import CUT_SHORT, notice
from sedmeta.core.errors import SedmetaError, require

# No playlists, with which a file could have other files or addresses opened.
_CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,"
    "tta,w64,wav,wv"
)
_GAP_SECONDS = (0.05, 60)  # less is rounding, and more is a clock that was reset


class _Contents(NamedTuple):
    frames: int
    is_damaged: bool
    starts: list[int]  # of a decoded frame about every second, in samples,
    stamps: list[int]  # and its time stamp. Both are empty if the stamps ever run backwards.


class FFmpegFile:
    """The first audio stream of a file. Its length is counted, never taken from a header."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_damaged = path, False
        with self._opened() as container:
            first = next(self._decoded(container), None)
        if first is None:
            raise SedmetaError(f"{path} is empty: it holds no samples that can be decoded.")
        self.rate, self.layout = first.sample_rate, first.layout.name
        self.channels = first.layout.nb_channels

    @property
    def frames(self) -> int:
        """The samples in each channel."""
        contents = self._contents()
        if contents.is_damaged:
            notice(CUT_SHORT, self.path)
        return contents.frames

    def blocks(self, first: int, count: int | None, size: int) -> Iterator[np.ndarray]:
        """Float32 `(samples, channels)`, about `size` at a time: `count` in all, or to the end."""
        held, start = [], first
        for position, samples in self._from(first):
            stop = None if count is None else first + count - position
            held.append(samples[max(0, first - position) : stop])
            if stop is not None and stop <= len(samples):
                break
            if position + len(samples) - start >= size:
                yield np.concatenate(held)
                held, start = [], position + len(samples)
        if self.is_damaged:
            notice(CUT_SHORT, self.path)
        if any(map(len, held)):
            yield np.concatenate(held)

    def close(self) -> None:
        """Nothing stays open between reads."""

    def _contents(self) -> _Contents:
        stat = self.path.stat()
        return _count(self.path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino))

    def _from(self, first: int) -> Iterator[tuple[int, np.ndarray]]:
        """Decoded frames that end after the sample `first`, and where each starts."""
        for seeks in (first > 3 * self.rate, False):
            with self._opened() as container:
                frames, position = self._decoded(container), 0
                if seeks:
                    _, _, starts, stamps = self._contents()
                    if (index := bisect.bisect(starts, first) - 1) < 1:
                        continue
                    # From a second earlier, since a lossy frame builds on those before it.
                    container.seek(stamps[index - 1], stream=container.streams.audio[0])
                    landed = next((f for f in frames if (f.pts or 0) >= stamps[index]), None)
                    if landed is None or landed.pts != stamps[index]:
                        continue
                    frames, position = itertools.chain([landed], frames), starts[index]
                    self.is_damaged = False
                for _, samples in self._samples(frames):
                    if position + len(samples) > first:
                        yield position, samples
                    position += len(samples)
                return

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        options = {"format_whitelist": _CONTAINERS}
        try:
            with self.path.open("rb") as file:
                if file.peek()[8:12] == b"WAVE":
                    options["ignore_length"] = "1"
                with av.open(file, "r", container_options=options) as opened:
                    require(opened.streams.audio, f"{self.path} has no sound track.")
                    yield opened
        except (av.FFmpegError, OSError) as error:
            raise SedmetaError(f"{self.path} cannot be read as audio: {error.strerror}.") from error

    def _decoded(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        stream = container.streams.audio[0]
        require(stream.codec_context, f"{self.path} cannot be read as audio: unknown codec.")
        stamp = 0
        try:
            for packet in container.demux(stream):
                stamp = stamp if packet.pts is None else packet.pts + (packet.duration or 0)
                self.is_damaged |= packet.is_corrupt and not stream.name.startswith("pcm_")
                try:
                    yield from stream.decode(packet)
                except av.FFmpegError:
                    # Where MP3 files were joined, their tags arrive as a packet.
                    self.is_damaged |= not bytes(packet).startswith((b"ID3", b"TAG", b"APETAG"))
        except av.FFmpegError:
            self.is_damaged = True
        self.is_damaged |= _stated_seconds(container) - stamp * float(stream.time_base or 0) > 0.5

    def _samples(self, frames: Iterator[av.AudioFrame]) -> Iterator[tuple[int | None, np.ndarray]]:
        """Each frame's time stamp and samples. Silence fills a gap, so later times stay right."""
        due = None
        for _, alike in itertools.groupby(
            frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)
        ):
            resampler = av.AudioResampler("flt", self.layout, self.rate)
            for frame in alike:
                stamp, time = frame.pts, due if frame.pts is None else frame.time
                gap = 0 if due is None or time is None else time - due
                if _GAP_SECONDS[0] < gap < _GAP_SECONDS[1]:
                    self.is_damaged = True
                    yield None, np.zeros((round(gap * self.rate), self.channels), np.float32)
                due = None if time is None else time + frame.samples / frame.sample_rate
                frame.pts = None
                for converted in resampler.resample(frame):
                    yield stamp, converted.to_ndarray().reshape(-1, self.channels)
            for converted in resampler.resample(None):
                yield None, converted.to_ndarray().reshape(-1, self.channels)


def _stated_seconds(container: InputContainer) -> float:
    """The sound's length, in the formats where that is no guess; otherwise 0."""
    stream = container.streams.audio[0]
    if "matroska" in container.format.name and len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    is_stated = "mp4" in container.format.name
    return is_stated * (stream.duration or 0) * float(stream.time_base or 0)


@functools.lru_cache(2**14)
def _count(path: Path, version: tuple) -> _Contents:
    """Decode all of a file, once for each `version` of it."""
    file, position, latest, rising = FFmpegFile(path), 0, None, True
    starts: list[int] = []
    stamps: list[int] = []
    with file._opened() as container:
        for stamp, samples in file._samples(file._decoded(container)):
            if stamp is not None:
                rising, latest = rising and (latest is None or stamp > latest), stamp
                if not starts or position >= starts[-1] + file.rate:
                    starts.append(position)
                    stamps.append(stamp)
            position += len(samples)
    return _Contents(position, file.is_damaged, starts * rising, stamps * rising)
