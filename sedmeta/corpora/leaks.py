"""Finding clips that are in two parts of a corpus."""

import filecmp
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from sedmeta.tables.names import clip_id


class Named(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def unique_name(self) -> bool: ...

    @property
    def marks(self) -> list[object]: ...


class Twins:
    """Recognises the given recordings by unique name, as the same file, or by content."""

    def __init__(self, recordings: Iterable[Named]) -> None:
        self.by_mark = {mark: own.path for own in recordings for mark in own.marks}

    def of(self, recording: Named) -> Path | None:
        for mark in recording.marks:
            twin = self.by_mark.get(mark)
            if twin and (isinstance(mark, str) or filecmp.cmp(twin, recording.path, shallow=False)):
                return twin
        return None


def youtube_excerpt(recording: Named) -> str | Path:
    """The video and times, which DESED's evaluation set spells unlike its other parts."""
    if not recording.unique_name:
        return recording.path
    name = clip_id(recording.path.name)
    found = re.fullmatch(r"Y(.+)_(\d+)\.000_(\d+)\.000", name)
    return "_".join(found.groups()) if found else name


def marks_of(recording: Named) -> list[object]:
    """What twins share. A name is proof, and the others only a reason to compare."""
    with recording.path.open("rb", buffering=0) as file:
        stat = os.fstat(file.fileno())
        file.seek(stat.st_size // 2)
        sample = file.read(1024)
    marks: list[object] = [(stat.st_dev, stat.st_ino)]
    if recording.unique_name:
        marks.append(clip_id(recording.path.name))
    if len(set(sample)) > 2:  # silence proves nothing
        marks.append(hash(sample))
    return marks
