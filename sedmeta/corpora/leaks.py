"""Finding recordings that are in two parts of a detection corpus."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from sedmeta.audio.copies import same_sounds
from sedmeta.audio.decoding import Excerpt
from sedmeta.tables.names import clip_id


class Named(Protocol):
    """What is needed here of a recording."""

    @property
    def path(self) -> Path:
        """Its file."""

    @property
    def seconds(self) -> float:
        """Its length."""

    @property
    def unique_name(self) -> bool:
        """Whether the same name in another part is the same clip."""

    @property
    def marks(self) -> list[object]:
        """What `marks_of` gives for it."""


def find_twins(parts: Mapping[str, Sequence[Named]]) -> dict[Path, dict[str, Path]]:
    """For each recording that is in several parts, its file in each of them.

    It is recognised by a unique name, as the same file, or by its samples.
    """
    recordings = [recording for own in parts.values() for recording in own]
    names = [part for part, own in parts.items() for _ in own]
    by_mark = defaultdict(list)
    for index, recording in enumerate(recordings):
        for mark in recording.marks:
            by_mark[mark].append(index)
    copies = same_sounds(
        [Excerpt(recording.path) for recording in recordings],
        names,
        [recording.seconds for recording in recordings],
    )
    twins: dict[Path, dict[str, Path]] = {}
    for group in (*copies, *(group for group in by_mark.values() if len(group) > 1)):
        places = {names[index]: recordings[index].path for index in group}
        for index in group:
            twins.setdefault(recordings[index].path, {}).update(places)
    return twins


def youtube_excerpt(recording: Named) -> str | Path:
    """The video and times, which DESED's evaluation set spells unlike its other parts."""
    if not recording.unique_name:
        return recording.path
    name = clip_id(recording.path.name)
    found = re.fullmatch(r"Y(.+)_(\d+)\.000_(\d+)\.000", name)
    return "_".join(found.groups()) if found else name


def marks_of(recording: Named) -> list[object]:
    """What proves two recordings one without reading them: the same file, or a unique name."""
    stat = recording.path.stat()
    name = [clip_id(recording.path.name)] if recording.unique_name else []
    return [(stat.st_dev, stat.st_ino), *name]
