"""Finding the same sound in several files, whatever their names and lossless formats."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from sedmeta._utils.parallel import map_files
from sedmeta.audio.decoding import Excerpt
from sedmeta.audio.notices import gathering_notices
from sedmeta.audio.opening import AudioFile, open_audio
from sedmeta.audio.waveforms import as_mono
from sedmeta.core.errors import SedmetaError

_GLIMPSE = 256  # samples


# What is amiss with a file is told when it is read for its own sake.
@gathering_notices(lambda _: None)
def same_sounds(
    excerpts: Sequence[Excerpt],
    parts: Sequence[str] | None = None,
    seconds: Sequence[float] | None = None,
) -> list[list[int]]:
    """Groups of indices of excerpts with the same samples. Silence is like nothing.

    A few samples tell most excerpts apart, so only likely copies are read whole.

    Args:
        excerpts: Those that cannot be read are passed over.
        parts: Each one's part. If given, only groups that span two parts are sought.
        seconds: Each one's length, if it is known, which saves opening those that differ in it.
    """

    def refine(groups: list[list[int]], keys: list) -> list[list[int]]:
        finer = defaultdict(list)
        members = ((number, index) for number, group in enumerate(groups) for index in group)
        for (number, index), key in zip(members, keys, strict=True):
            if key is not None and not isinstance(key, SedmetaError):
                finer[number, key].append(index)
        return [g for g in finer.values() if len({parts[i] for i in g} if parts else g) > 1]

    groups = refine([list(range(len(excerpts)))], list(seconds or [0] * len(excerpts)))
    stages: list[tuple[Callable[[Excerpt], Hashable], int]] = [
        (partial(_glimpse, 0), 64),
        (partial(_glimpse, 0.5), 64),
        (_digest, 1),
    ]
    for key, together in stages:
        suspects = (excerpts[index] for group in groups for index in group)
        groups = refine(groups, list(map_files(key, suspects, together)))
    return groups


def _span(file: AudioFile, excerpt: Excerpt) -> tuple[int, int]:
    """Its first sample, and how many it has."""
    first = round(excerpt.start * file.rate)
    last = file.frames if excerpt.stop is None else round(excerpt.stop * file.rate)
    return first, min(last, file.frames) - first


def _glimpse(place: float, excerpt: Excerpt) -> int:
    with closing(open_audio(excerpt.path)) as file:
        first, count = _span(file, excerpt)
        skipped = int(place * count)
        blocks = file.blocks(first + skipped, min(_GLIMPSE, count - skipped), _GLIMPSE)
        samples = b"".join(as_mono(block[:, :1], excerpt.path).tobytes() for block in blocks)
        return hash((file.rate, count, samples))


def _digest(excerpt: Excerpt) -> bytes | None:
    digest, extremes = hashlib.sha256(), set()
    with closing(open_audio(excerpt.path)) as file:
        for block in file.blocks(*_span(file, excerpt), 2**18):
            samples = np.ascontiguousarray(as_mono(block, excerpt.path))
            digest.update(samples.data)
            extremes |= {samples.min(), samples.max()}
    return digest.digest() if len(extremes) > 1 else None
