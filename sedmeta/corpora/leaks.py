"""Finding clips that are in two parts of a corpus."""

import filecmp
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from sedmeta.corpora.names import clip_id


class Named(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def unique_name(self) -> bool: ...


class Twins:
    """Recognises the given recordings by path, by unique name or by content."""

    def __init__(self, recordings: Iterable[Named]) -> None:
        self.by_mark = {mark: own.path for own in recordings for mark in _marks(own)}

    def of(self, recording: Named) -> Path | None:
        for mark in _marks(recording):
            if twin := self.by_mark.get(mark):
                is_sample = isinstance(mark, bytes)
                if not is_sample or filecmp.cmp(twin, recording.path, shallow=False):
                    return twin
        return None


def youtube_excerpt(recording: Named) -> str | Path:
    """The video and times, which DESED's evaluation set spells unlike its other parts."""
    if not recording.unique_name:
        return recording.path
    name = clip_id(recording.path.name)
    found = re.fullmatch(r"Y(.+)_(\d+)\.000_(\d+)\.000", name)
    return "_".join(found.groups()) if found else name


def _marks(recording: Named) -> Iterator[object]:
    yield recording.path.resolve()
    if recording.unique_name:
        yield clip_id(recording.path.name)
    with recording.path.open("rb") as file:
        file.seek(recording.path.stat().st_size // 2)
        sample = file.read(1024)
    if len(set(sample)) > 2:  # silence proves nothing
        yield sample
