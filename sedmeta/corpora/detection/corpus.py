"""A detection corpus as records: which audio there is, and what is known of it."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sedmeta.audio.decoding import file_seconds, find_audio
from sedmeta.core.errors import require, some_of
from sedmeta.core.events import Events, Reference
from sedmeta.corpora.detection.layouts import Source, Sources
from sedmeta.corpora.leaks import marks_of
from sedmeta.tables.delimited import read_table
from sedmeta.tables.events import FILE_HEADINGS, LABEL_HEADINGS, EventTable, read_event_table
from sedmeta.tables.names import ClipIndex, distinct_labels, label_indices
from sedmeta.tables.references import Note, as_events, count_note


@dataclass(frozen=True)
class Recording:
    name: str
    path: Path
    seconds: float
    unique_name: bool
    events: list[tuple[int, float, float]] = field(default_factory=list)  # class, onset, offset
    tags: list[int] = field(default_factory=list)

    @functools.cached_property
    def marks(self) -> list[object]:
        return marks_of(self)


@dataclass(frozen=True)
class DetectionCorpus:
    classes: list[str]
    parts: dict[str, list[Recording]]

    def reference(self, part: str) -> Reference:
        recordings = self.parts[part]
        events = Events.from_rows((clip, *e) for clip, r in enumerate(recordings) for e in r.events)
        return Reference(
            [r.name for r in recordings],
            self.classes,
            events,
            np.array([r.seconds for r in recordings]),
        )


def read_tags(path: Path) -> dict[str, list[str]]:
    """A table of weak labels. A file may have one row with all its labels, or a row for each."""
    headings = ("labels", "label", "tags", *LABEL_HEADINGS)
    table = read_table(path, {"filename": FILE_HEADINGS, "event_labels": headings})
    tags: dict[str, list[str]] = {}
    for name, cell in zip(table.filled("filename"), table["event_labels"], strict=True):
        tags.setdefault(name, []).extend(filter(None, map(str.strip, re.split("[,;]", cell))))
    return tags


def read_detection_corpus(
    sources: Sources, note: Note, classes: list[str] | None = None
) -> DetectionCorpus:
    """Read the parts in `sources`. Unless given, the classes are those of the training parts."""
    tables = {
        s: read_event_table(s.table)
        for part in ("strong", "validation", "test")
        for s in sources.get(part, [])
        if s.table
    }
    tags = {source: read_tags(source.table) for source in sources.get("weak", []) if source.table}
    if classes is None:
        strong = (
            e.label
            for s in sources.get("strong", tables)
            for e in tables[s].events
            if e.status == "POS" and e.label
        )
        classes = distinct_labels(
            [*strong, *(tag for table in tags.values() for own in table.values() for tag in own)]
        )
    parts: dict[str, list[Recording]] = {part: [] for part in sources}
    for part, own in sources.items():
        for source in own:
            if part == "unlabelled":
                parts[part] += _unlabelled(source, note)
            elif part == "weak":
                parts[part] += _tagged(source, tags[source], classes, note)
            else:
                parts[part] += _timed(source, tables[source], classes, note)
    return DetectionCorpus(classes, parts)


def _present(source: Source, names: Iterable[str] | None, note: Note) -> dict[str, Recording]:
    """The recording for each name that has a file; for None, all the folder's files."""
    paths = find_audio(source.audio)
    index = ClipIndex(path.relative_to(source.audio).as_posix() for path in paths)
    found = {name: index.find(name) for name in (index.names if names is None else names)}
    missing = [name for name, position in found.items() if position is None]
    require(
        len(missing) < len(found) or not found,
        f"{source.audio} holds none of the files in {source.table} ({some_of(missing, 3)}).",
    )
    count_note(
        note,
        source.table,
        {f"of {len(found)} clips are missing ({some_of(missing, 3)})": len(missing)},
    )
    positions = sorted({position for position in found.values() if position is not None})
    recordings = {
        position: Recording(index.names[position], paths[position], seconds, source.unique_names)
        for position, seconds in zip(
            positions, file_seconds([paths[p] for p in positions]), strict=True
        )
    }
    return {name: recordings[position] for name, position in found.items() if position is not None}


def in_order(recordings: Iterable[Recording]) -> list[Recording]:
    return sorted(
        {recording.name: recording for recording in recordings}.values(), key=lambda r: r.name
    )


def _unlabelled(source: Source, note: Note) -> list[Recording]:
    table = read_table(source.table, {"filename": FILE_HEADINGS}) if source.table else None
    names = table.filled("filename") if table else None
    return in_order(_present(source, names, note).values())


def _tagged(
    source: Source, tags: dict[str, list[str]], classes: list[str], note: Note
) -> list[Recording]:
    index = label_indices((tag for own in tags.values() for tag in own), classes, source.table)
    present = _present(source, tags, note)
    for name, recording in present.items():
        recording.tags[:] = sorted({*recording.tags, *(index[tag] for tag in tags[name])})
    return in_order(present.values())


def _timed(source: Source, table: EventTable, classes: list[str], note: Note) -> list[Recording]:
    require(all(table.files), f"{table.path} needs a filename column.")
    recordings = in_order(_present(source, table.files, note).values())
    durations = np.array([recording.seconds for recording in recordings])
    events = as_events(table, ClipIndex(r.name for r in recordings), classes, note, durations)
    for clip, label, onset, offset, _ in events.rows():
        recordings[clip].events.append((label, onset, offset))
    return recordings
