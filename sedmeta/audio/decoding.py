"""Finding and decoding audio files of any rate and channel count."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from sedmeta._utils.parallel import map_files
from sedmeta.core.errors import SedmetaError, refuse_problems, require

AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".w64", ".caf"}
# Found too, so that they are reported and not passed over in silence.
UNSUPPORTED_SUFFIXES = {".m4a", ".aac", ".wma"}
_FOUND_SUFFIXES = (*AUDIO_SUFFIXES, *UNSUPPORTED_SUFFIXES)
SAMPLE_RATES = range(1_000, 768_001)
MAX_CLIP_SECONDS = 600
UNUSABLE_FILES = "These files cannot be used. Mend or remove them:"


class Excerpt(NamedTuple):
    """A file, or the part of it between two times in seconds."""

    path: Path
    start: float = 0.0
    stop: float | None = None


class AudioInfo(NamedTuple):
    seconds: float
    rate: int
    channels: int


def find_audio(folder: Path) -> list[Path]:
    """The audio files at any depth below `folder`, sorted, without hidden files and folders."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not is_hidden(name)]
        found += map(Path(parent).joinpath, filter(names_audio, names))
    return sorted(found, key=lambda path: path.parts)


def names_audio(name: str) -> bool:
    return name.lower().endswith(_FOUND_SUFFIXES) and not is_hidden(name)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    require(path.is_file(), f"{path} is missing.")
    require(path.stat().st_size, f"{path} is empty.")
    try:
        with soundfile.SoundFile(path) as file:
            require(file.frames, f"{path} is empty: it holds no samples.")
            require(
                file.samplerate in SAMPLE_RATES,
                f"{path} has a sample rate of {file.samplerate} Hz; the limits are 1 and 768 kHz.",
            )
            yield file
    except soundfile.LibsndfileError as error:
        raise SedmetaError(
            f"{path} cannot be read as WAV, FLAC, Ogg or MP3 audio ({error.error_string})"
        ) from error


def inspect_audio(path: Path) -> AudioInfo:
    """What the header says, without decoding."""
    with open_audio(path) as file:
        return AudioInfo(file.frames / file.samplerate, file.samplerate, file.channels)


def file_seconds(paths: Sequence[Path]) -> list[float]:
    """Each file's length. All unusable files are refused together."""
    results = list(map_files(inspect_audio, paths, group=32))
    refuse_problems([str(r) for r in results if isinstance(r, SedmetaError)], UNUSABLE_FILES)
    return [result.seconds for result in results if isinstance(result, AudioInfo)]


def read_audio(path: Path, rate: int, start: float = 0.0, stop: float | None = None) -> np.ndarray:
    """A clip as mono float32 `(samples,)` at `rate`."""
    block, own_rate = decode_excerpt(Excerpt(path, start, stop))
    samples = _as_mono(block)
    return samples if own_rate == rate else soxr.resample(samples, own_rate, rate)


def decode_excerpt(excerpt: Excerpt) -> tuple[np.ndarray, int]:
    """`(samples, channels)` as int16 or float32, and their rate."""
    path, start, stop = excerpt
    with open_audio(path) as file:
        first = round(start * file.samplerate)
        require(first < file.frames, f"{path} ends before {start:g} s.")
        last = file.frames if stop is None else min(file.frames, round(stop * file.samplerate))
        require(
            last - first <= MAX_CLIP_SECONDS * file.samplerate,
            f"{path} is longer than {MAX_CLIP_SECONDS} s, the limit for one clip. Cut it up.",
        )
        if first:
            file.seek(first)
        block = _read_block(file, max(1, last - first))
        require(len(block), f"{path} is damaged: no samples could be decoded.")
        return block, file.samplerate


def stream_audio(path: Path, rate: int) -> Iterator[np.ndarray]:
    """A recording of any length, as consecutive mono blocks at `rate`."""
    with open_audio(path) as file:
        resampler = (
            soxr.ResampleStream(file.samplerate, rate, 1) if file.samplerate != rate else None
        )
        while len(samples := _as_mono(_read_block(file, 2**20 // file.channels))):
            yield resampler.resample_chunk(samples) if resampler else samples
        require(file.tell(), f"{path} is damaged: no samples could be decoded.")
        if resampler:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _read_block(file: soundfile.SoundFile, frames: int) -> np.ndarray:
    if file.subtype == "PCM_16":  # NumPy converts these five times as fast as libsndfile
        return file.read(frames, "int16", always_2d=True)
    block = file.read(frames, "float32", always_2d=True)
    require(np.isfinite(block).all(), f"{file.name} holds samples that are NaN or infinite.")
    return block


def _as_mono(block: np.ndarray) -> np.ndarray:
    samples = block[:, 0].astype(np.float32)
    for channel in block.T[1:]:
        samples += channel
    samples *= (2.0**-15 if block.dtype == np.int16 else 1.0) / block.shape[1]
    return samples


def loudest_window(samples: np.ndarray, length: int) -> np.ndarray:
    """The `length` samples with the most energy; all of them if there are no more."""
    if len(samples) <= length:
        return samples
    energy = np.concatenate([[0], np.cumsum(np.square(samples), dtype=np.float64)])
    start = int(np.argmax(energy[length:] - energy[:-length]))
    return samples[start : start + length]
