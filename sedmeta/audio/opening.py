"""Opening an audio file with the decoder that reads all of it."""

import io
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import soundfile

from sedmeta.audio import headers
from sedmeta.audio.notices import CUT_SHORT, WRONG_HEADER, notice
from sedmeta.core.errors import SedmetaError

SAMPLE_RATES = range(1_000, 768_001)

_SAMPLE_BYTES = {"PCM_S8": 1, "PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3}
_SAMPLE_BYTES |= {"PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_BYTE_ORDER = dict.fromkeys(("WAV", "WAVEX", "RF64", "W64"), "LITTLE")
_BYTE_ORDER |= dict.fromkeys(("AIFF", "CAF", "AU"), "BIG")
_JUDGES = {"MP3": headers.judge_mp3, "FLAC": headers.judge_flac, "OGG": headers.judge_ogg}
_UNKNOWN_FRAMES = 2**62  # and up
_HARMLESS_SECONDS = 0.08  # by which a guessed length may be too long


class AudioFile(Protocol):
    """An open file, whichever library decodes it."""

    @property
    def rate(self) -> int:
        """Samples a second."""

    @property
    def channels(self) -> int:
        """How many there are."""

    @property
    def frames(self) -> int:
        """The samples in each channel."""

    def blocks(self, first: int, count: int | None, size: int) -> Iterator[np.ndarray]:
        """Int16 or float32 `(samples, channels)`, about `size` at a time, from the sample `first`.

        They hold `count` samples in all, or those up to the end.
        """

    def close(self) -> None:
        """Let go of the file."""


def open_audio(path: Path) -> AudioFile:
    """The file, which the caller closes. What is amiss with it becomes a notice or an error."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe would wait for a writer
    except FileNotFoundError as error:
        raise SedmetaError(f"{path} is missing.") from error
    except OSError as error:
        raise SedmetaError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise SedmetaError(f"{path} is not a file.")
        if not status.st_size:
            raise SedmetaError(f"{path} is empty.")
        file = _choose_decoder(path, headers.FileBytes(descriptor, status.st_size))
    finally:
        os.close(descriptor)
    if file.rate not in SAMPLE_RATES:
        file.close()
        raise SedmetaError(
            f"{path} has a sample rate of {file.rate} Hz; the limits are 1 and 768 kHz."
        )
    return file


def stated_frames(file: AudioFile) -> int | None:
    """Its `frames`, unless all of it would have to be decoded to count them."""
    return file.frames if isinstance(file, _PlainWav | _SndFile) else None


def _with_ffmpeg(path: Path) -> AudioFile:
    from sedmeta.audio.ffmpeg import FFmpegFile  # slow to import, and most files never need it

    return FFmpegFile(path)


def _choose_decoder(path: Path, content: headers.FileBytes) -> AudioFile:
    if shape := headers.plain_wav(content):
        return _PlainWav(os.dup(content.descriptor), *shape)
    verdict = headers.judge_chunks(content)
    if verdict == "joined":
        raise SedmetaError(f"{path} is several files joined, headers and all. Use an audio editor.")
    if verdict == "cut short":
        notice(CUT_SHORT, path)
    try:
        # Only by its name does libsndfile know an MP3 that starts in the middle of a frame.
        by_name = str(path).lower().endswith(".mp3")
        sound = soundfile.SoundFile(os.fsencode(path) if by_name else os.dup(content.descriptor))
    except soundfile.LibsndfileError:
        return _with_ffmpeg(path)
    file, format = _SndFile(path, sound), sound.format
    if format in _JUDGES:
        return _checked_stream(file, content)
    if format in _BYTE_ORDER and file.subtype in _SAMPLE_BYTES:
        return _checked_samples(file, content)
    if verdict == "goes on":
        notice(WRONG_HEADER, path)
    elif file.frames:
        return file
    file.close()
    return _with_ffmpeg(path)


def _checked_stream(file: _SndFile, content: headers.FileBytes) -> AudioFile:
    """A compressed file in doubt is counted, and stays with libsndfile if that reads it all."""
    format = file.sound.format
    verdict = _JUDGES[format](content, file.frames)
    if verdict == "whole" and 0 < file.frames < _UNKNOWN_FRAMES:
        return file
    is_guessed = format == "MP3" and verdict == "doubtful"
    frames = is_guessed and headers.constant_mp3_frames(content, file.rate)
    frames = frames or _with_ffmpeg(file.path).frames
    is_shorter = frames + file.leeway < file.frames < _UNKNOWN_FRAMES
    # An Ogg file states no length that it could fall short of.
    if verdict == "cut short" if format == "OGG" else is_shorter and not is_guessed:
        notice(CUT_SHORT, file.path)
    if is_guessed and file.frames - frames > _HARMLESS_SECONDS * file.rate:
        file.frames = frames
    if abs(frames - file.frames) <= file.leeway:
        return file
    file.close()
    return _with_ffmpeg(file.path)


def _checked_samples(file: _SndFile, content: headers.FileBytes) -> AudioFile:
    """An uncompressed file, with any samples that its header leaves out."""
    start = os.lseek(content.descriptor, 0, os.SEEK_CUR)  # libsndfile waits at the first sample
    end = start + file.frames * file.channels * _SAMPLE_BYTES[file.subtype]
    go_on = headers.samples_go_on(content, end)
    if file.frames and not go_on:
        return file
    order = _BYTE_ORDER[file.sound.format] if file.sound.endian == "FILE" else file.sound.endian
    file.close()
    if not go_on:
        raise SedmetaError(f"{file.path} is empty: it holds no samples.")
    notice(WRONG_HEADER, file.path)
    raw = (file.rate, file.channels, file.subtype, order, "RAW")
    return _SndFile(file.path, soundfile.SoundFile(_Headless(file.path, start), "r", *raw))


class _PlainWav(NamedTuple):
    """The usual file of a large corpus, which libsndfile takes longer to open than this to read."""

    descriptor: int
    rate: int
    channels: int
    frames: int

    def blocks(self, first: int, count: int | None, size: int) -> Iterator[np.ndarray]:
        last = self.frames if count is None else min(self.frames, first + count)
        for start in range(first, last, size):
            block = np.empty((min(size, last - start), self.channels), "<i2")
            offset = headers.PLAIN_WAV_BYTES + 2 * self.channels * start
            yield block[: os.preadv(self.descriptor, [block.data], offset) // (2 * self.channels)]

    def close(self) -> None:
        os.close(self.descriptor)


class _Headless(io.RawIOBase):
    """A file from the byte `start` on."""

    def __init__(self, path: Path, start: int) -> None:
        self.file, self.start = path.open("rb", buffering=0), start
        self.readinto = self.file.readinto  # type: ignore[method-assign]
        self.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self.file.seek(offset + self.start * (whence == os.SEEK_SET), whence) - self.start

    def close(self) -> None:
        self.file.close()


class _SndFile:
    """An `AudioFile` that libsndfile decodes, and FFmpeg from any damage on."""

    def __init__(self, path: Path, sound: soundfile.SoundFile) -> None:
        self.path, self.sound, self.subtype = path, sound, sound.subtype
        self.rate, self.channels, self.frames = sound.samplerate, sound.channels, sound.frames
        self.leeway = 0 if self.subtype in _SAMPLE_BYTES else headers.MP3_PADDING
        self.was_read = False

    def blocks(self, first: int, count: int | None, size: int) -> Iterator[np.ndarray]:
        position, end = first, self.sound.frames
        last = end if count is None else min(end, first + count)
        # NumPy converts 16-bit samples five times as fast as libsndfile.
        kind = "int16" if self.subtype == "PCM_16" else "float32"
        try:
            if (first or self.was_read) and first < last:
                self.sound.seek(first)
            self.was_read = True
            while position < last:
                block = self.sound.read(min(size, last - position), kind, always_2d=True)
                if not len(block):
                    break
                position += len(block)
                yield block
        except soundfile.LibsndfileError:
            pass
        if position < min(last, self.frames - self.leeway):
            notice(CUT_SHORT, self.path)
            if self.sound.format != "OGG":  # there libsndfile has already stepped over the damage
                rest = None if count is None else last - position
                yield from _with_ffmpeg(self.path).blocks(position, rest, size)

    def close(self) -> None:
        self.sound.close()
