"""Finding and decoding audio files of any format, rate and channel count."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from tqdm import tqdm

from sedmeta._utils.parallel import map_files
from sedmeta._utils.progress import progress
from sedmeta.audio.notices import gathering_notices, notice
from sedmeta.audio.opening import AudioFile, open_audio, stated_frames
from sedmeta.audio.waveforms import as_mono, loudest_start, notice_lost_band
from sedmeta.core.errors import SedmetaError, refuse_problems, require

AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".caf", ".au"),
    *(".flac", ".wv", ".ape", ".ogg", ".oga", ".opus", ".mp2", ".mp3", ".ac3", ".wma", ".mka"),
    *(".m4a", ".m4b", ".aac", ".amr", ".3ga", ".3gp", ".3gpp", ".3g2"),
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".mpg", ".mpeg", ".mts", ".m2ts"),
}
_FOUND_SUFFIXES = tuple(AUDIO_SUFFIXES)
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_SYSTEM_FILES = ("._", ".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini")
MAX_CLIP_SECONDS = 600
UNUSABLE_FILES = "These files cannot be used. Mend or remove them:"


class Excerpt(NamedTuple):
    """A file, or the part of it between two times in seconds."""

    path: Path
    start: float = 0.0
    stop: float | None = None


class AudioInfo(NamedTuple):
    """A file's length, sample rate and number of channels."""

    seconds: float
    rate: int
    channels: int


@gathering_notices()
def find_audio(folder: Path) -> list[Path]:
    """The audio files at any depth below `folder`, sorted. All else but tables is counted.

    Links are followed, but no folder is entered twice.
    """
    found: list[Path] = []
    waiting, seen = deque([folder]), set()
    while waiting:
        parent = waiting.popleft()
        real = parent.resolve()
        if real in seen or (parent != folder and folder.resolve().is_relative_to(real)):
            notice("Passed over, as links to folders that are read already or lie above", parent)
            continue
        seen.add(real)
        _, folders, names = next(os.walk(parent, onerror=_notice_unreadable), ("", [], []))
        for name in sorted(folders):
            if is_hidden(name):
                notice_passed_over(parent / name)
            elif (parent / name).is_symlink():  # last, so that a folder goes by its own name
                waiting.append(parent / name)
            else:
                waiting.appendleft(parent / name)
        for name in names:
            (found.append if names_audio(name) else notice_passed_over)(parent / name)
    return sorted(found, key=lambda path: path.parts)


def _notice_unreadable(error: OSError) -> None:
    notice(f"Passed over, as folders that cannot be read: {error.strerror}", Path(error.filename))


def notice_passed_over(path: Path) -> None:
    """Count what is hidden or not named as audio, unless it is a table or a system's own file."""
    if not path.name.startswith(_SYSTEM_FILES) and not path.name.lower().endswith(_TABLE_SUFFIXES):
        notice("Passed over, as hidden or not named as audio", path)


def names_audio(name: str) -> bool:
    """Whether a file of this name is read as audio when its folder is searched."""
    return name.lower().endswith(_FOUND_SUFFIXES) and not is_hidden(name)


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is left out of searches."""
    return name.startswith(".") or name == "__MACOSX"


def inspect_audio(path: Path) -> AudioInfo:
    """What a file holds. It is decoded only if its header cannot be trusted."""
    with closing(open_audio(path)) as file:
        return AudioInfo(file.frames / file.rate, file.rate, file.channels)


@gathering_notices()
def file_seconds(paths: Sequence[Path]) -> list[float]:
    """Each file's length. All unusable files are refused together."""
    inspected = map_files(inspect_audio, paths, group=32)
    results = list(progress("Opening", "file", inspected, total=len(paths), leave=False))
    refuse_problems([str(r) for r in results if isinstance(r, SedmetaError)], UNUSABLE_FILES)
    return [result.seconds for result in results if isinstance(result, AudioInfo)]


def read_audio(
    path: Path, rate: int, start: float = 0.0, stop: float | None = None, channel: int | None = None
) -> np.ndarray:
    """A clip as mono float32 `(samples,)` at `rate`: one `channel`, counted from 1, or the mix."""
    block, own_rate = decode_excerpt(Excerpt(path, start, stop))
    samples = _heard(block, path, channel)
    if own_rate == rate:
        return samples
    resampled = soxr.resample(samples, own_rate, rate)
    if rate < own_rate:
        notice_lost_band(samples, resampled, rate, path)
    return resampled


def decode_excerpt(excerpt: Excerpt) -> tuple[np.ndarray, int]:
    """`(samples, channels)` as int16 or float32, and their rate."""
    path, start, stop = excerpt
    with closing(open_audio(path)) as file:
        first, most = round(start * file.rate), MAX_CLIP_SECONDS * file.rate
        if first:
            require(first < file.frames, f"{path} ends before {start:g} s.")
        count = most + 1 if stop is None else max(1, round(stop * file.rate) - first)
        if count > most and file.frames - first > most:
            raise SedmetaError(
                f"{path} is longer than {MAX_CLIP_SECONDS} s, the limit for one clip. Cut it up."
            )
        blocks = list(_checked_blocks(file, path, first, count, count))
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks), file.rate


def stream_audio(
    path: Path, rate: int, start: float = 0.0, channel: int | None = None, shown: bool = False
) -> Iterator[np.ndarray]:
    """A recording of any length, from the time `start` on, as consecutive mono blocks at `rate`.

    If `shown`, a long one has a progress bar of its own.
    """
    with closing(open_audio(path)) as file, _bar_for(file, shown) as bar:
        resampler = soxr.ResampleStream(file.rate, rate, 1) if file.rate != rate else None
        first = round(start * file.rate)
        for block in _checked_blocks(file, path, first, None, 2**20 // file.channels):
            samples = _heard(block, path, channel)
            resampled = resampler.resample_chunk(samples) if resampler else samples
            if rate < file.rate:
                notice_lost_band(samples, resampled, rate, path)
            yield resampled
            first += len(block)
            bar.update(first // file.rate - bar.n)
        if resampler:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _bar_for(file: AudioFile, shown: bool) -> tqdm:
    seconds = (stated_frames(file) or 0) // file.rate or None
    return progress("Recording", "second", total=seconds, leave=False, disable=not shown)


def heard_blocks(
    file: AudioFile, path: Path, start: float, stop: float, channel: int | None
) -> Iterator[np.ndarray]:
    """Mono blocks between two times, from a file that stays open for many such reads."""
    first = round(start * file.rate)
    count = max(1, round(stop * file.rate) - first)
    for block in _checked_blocks(file, path, first, count, 2**17):
        yield _heard(block, path, channel)


def _heard(block: np.ndarray, path: Path, channel: int | None) -> np.ndarray:
    if channel is None:
        return as_mono(block, path)
    require(1 <= channel <= block.shape[1], f"{path} has no channel {channel}.")
    return as_mono(block[:, [channel - 1]], path)


def _checked_blocks(
    file: AudioFile, path: Path, first: int, count: int | None, size: int
) -> Iterator[np.ndarray]:
    block = None
    for block in file.blocks(first, count, size):
        if block.dtype != np.int16 and not np.isfinite(block).all():
            raise SedmetaError(f"{path} holds samples that are NaN or infinite.")
        yield block
    if block is None:
        raise SedmetaError(f"{path} is damaged: no samples could be decoded.")


def loudest_window(samples: np.ndarray, length: int) -> np.ndarray:
    """The `length` samples with the most energy; all of them if there are no more."""
    return samples[loudest_start(samples, length) :][:length]
