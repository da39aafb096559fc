"""A detection corpus as records: which audio there is, and what is known of it."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sedmeta.audio.decoding import file_seconds, find_audio, inspect_audio
from sedmeta.core.errors import require, some_of
from sedmeta.core.events import Events, Reference
from sedmeta.corpora.detection.labelled_classes import read_labelled_classes
from sedmeta.corpora.detection.layouts import Source, Sources
from sedmeta.corpora.leaks import marks_of
from sedmeta.tables import per_recording, references
from sedmeta.tables.annotations import EventTable, Note, count_note
from sedmeta.tables.columns import ColumnChoice, read_listing
from sedmeta.tables.events import read_event_table
from sedmeta.tables.formats.tags import Tags, read_tags
from sedmeta.tables.names import ClipIndex, distinct_labels, label_indices

Event = tuple[int, float, float] | tuple[int, float, float, float]
"""Class, onset, offset and, only if it is below 1, confidence."""
Tag = int | tuple[int, float]
"""A class, with its confidence only if that is below 1."""


@dataclass(frozen=True)
class Recording:
    """An audio file with its strong or weak labels."""

    name: str
    path: Path
    seconds: float
    unique_name: bool
    events: list[Event] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)
    unlabelled_classes: list[int] = field(default_factory=list)  # which it may or may not hold

    @functools.cached_property
    def marks(self) -> list[object]:
        """What a copy of the recording shares with it."""
        return marks_of(self)


@dataclass(frozen=True)
class DetectionCorpus:
    """The classes, and each part's recordings."""

    classes: list[str]
    parts: dict[str, list[Recording]]

    def reference(self, part: str) -> Reference:
        """A part as the truth to score against, which has no soft labels."""
        recordings = self.parts[part]
        events = Events.from_rows((clip, *e) for clip, r in enumerate(recordings) for e in r.events)
        if (events.confidence < 1).any():  # held out of a training part with soft labels
            events = references.hardened(events, part, lambda _: None).merged()
            require(
                len(events),
                f"The {part} part has no event with a confidence of {references.LEAST_CONFIDENCE} "
                f"or more. Add {part}/ and {part}.tsv.",
            )
        labelled = np.ones((len(recordings), len(self.classes)), bool)
        for own, recording in zip(labelled, recordings, strict=True):
            own[recording.unlabelled_classes] = False
        return Reference(
            [r.name for r in recordings],
            self.classes,
            events,
            np.array([r.seconds for r in recordings]),
            labelled=None if labelled.all() else labelled,
        )


class _Audio:
    """The audio files of a source, which its table names."""

    def __init__(self, source: Source) -> None:
        self.source, self.paths = source, find_audio(source.audio)
        self.index = ClipIndex(path.relative_to(source.audio).as_posix() for path in self.paths)

    def rate_of(self, name: str) -> int | None:
        position = self.index.find(name)
        return None if position is None else inspect_audio(self.paths[position]).rate

    def event_table(self, note: Note) -> EventTable:
        path = self.source.table
        assert path is not None
        if path.is_dir():
            tables = per_recording.read_table_folder(path, note, self.index, self.rate_of)
            return EventTable.joined(path, tables)
        return per_recording.placed(read_event_table(path, rate_of=self.rate_of), self.index, note)

    def present(self, names: Collection[str], note: Note) -> dict[str, Recording]:
        """The recording for each name that has a file."""
        source, known = self.source, self.index.names
        found = self.index.find_all(names, source.table, note)
        missing = [name for name, position in found.items() if position is None]
        require(
            len(missing) < len(found) or not found,
            f"{source.audio} holds none of the files in {source.table} ({some_of(missing, 3)}).",
        )
        positions = sorted({position for position in found.values() if position is not None})
        counts = {f"of {len(found)} clips are missing ({some_of(missing, 3)})": len(missing)}
        if not source.shares_audio:
            others = sorted(set(known) - {known[position] for position in positions})
            lack, remedy = "are not listed", "a row with the name alone"
            if source.table and source.table.is_dir():
                lack, remedy = "have no table", "an empty table"
            what = f"recordings {lack}, and are left out ({some_of(others, 3)}); {remedy}"
            counts[f"{what} says that one has no events"] = len(others)
        count_note(note, source.table, counts)
        lengths = file_seconds([self.paths[position] for position in positions])
        recordings = {
            position: Recording(known[position], self.paths[position], seconds, source.unique_names)
            for position, seconds in zip(positions, lengths, strict=True)
        }
        return {name: recordings[at] for name, at in found.items() if at is not None}


def read_detection_corpus(
    sources: Sources, note: Note, classes: list[str] | None = None
) -> DetectionCorpus:
    """Read the parts in `sources`. Unless given, the classes are those of the training parts."""
    audio = {source: _Audio(source) for own in sources.values() for source in own}
    tables = {
        source: audio[source].event_table(note)
        for part in ("strong", "validation", "test")
        for source in sources.get(part, [])
    }
    strong = distinct_labels(
        event.label
        for source in sources.get("strong", tables)
        for event in tables[source].events
        if event.status == "POS" and event.label
    )
    tags = {s: read_tags(s.table, note, strong) for s in sources.get("weak", []) if s.table}
    if classes is None:
        classes = distinct_labels(
            [*strong, *(tag for table in tags.values() for own in table.values() for tag in own)]
        )
    parts: dict[str, list[Recording]] = {part: [] for part in sources}
    for part, own in sources.items():
        for source in own:
            if part == "unlabelled":
                parts[part] += _unlabelled(audio[source], note)
            elif part == "weak":
                parts[part] += _tagged(audio[source], tags[source], classes, note)
            else:
                parts[part] += _timed(
                    audio[source], tables[source], classes, note, part == "strong"
                )
    return DetectionCorpus(classes, parts)


def in_order(recordings: Iterable[Recording]) -> list[Recording]:
    """Each once, sorted by name."""
    return sorted(
        {recording.name: recording for recording in recordings}.values(), key=lambda r: r.name
    )


def _unlabelled(audio: _Audio, note: Note) -> list[Recording]:
    names = audio.index.names
    if audio.source.table:
        choice = ColumnChoice(read_listing(audio.source.table, {}), [])
        names = choice.listed_files()
        choice.tell(note)
    return in_order(audio.present(names, note).values())


def _tagged(audio: _Audio, tags: Tags, classes: list[str], note: Note) -> list[Recording]:
    table = audio.source.table
    index = label_indices((tag for own in tags.values() for tag in own), classes, table)
    present = audio.present(tags, note)
    levels: dict[str, dict[int, float]] = {}
    for name, recording in present.items():
        own = levels.setdefault(recording.name, {})
        for tag, confidence in tags[name].items():
            own[index[tag]] = max(confidence, own.get(index[tag], 0))
        recording.tags[:] = [n if level == 1 else (n, level) for n, level in sorted(own.items())]
    soft = sum(level < 1 for own in levels.values() for level in own.values())
    count_note(note, table, {"labels have a confidence below 1, and train as soft targets": soft})
    recordings = in_order(present.values())
    marked = ((clip, label) for clip, r in enumerate(recordings) for label in levels[r.name])
    _mark_unlabelled_classes(recordings, table, classes, marked, note)
    return recordings


def _mark_unlabelled_classes(
    recordings: list[Recording],
    table: Path | None,
    classes: list[str],
    marked: Iterable[tuple[int, int]],
    note: Note,
) -> None:
    assert table is not None
    labelled = read_labelled_classes(table, [r.name for r in recordings], classes, marked, note)
    if labelled is not None:
        for recording, own in zip(recordings, labelled, strict=True):
            recording.unlabelled_classes[:] = np.flatnonzero(~own).tolist()


def _timed(
    audio: _Audio, table: EventTable, classes: list[str], note: Note, trains: bool
) -> list[Recording]:
    present = audio.present(table.files, note)
    recordings = in_order(present.values())
    position = {recording.name: clip for clip, recording in enumerate(recordings)}
    clip_of = {f: position[present[f].name] if f in present else None for f in table.files}
    durations = np.array([recording.seconds for recording in recordings])
    events = references.as_events(table, clip_of, classes, note, durations)
    events = references.with_probabilities(events, table.path, note)
    if not trains:
        events = references.hardened(events, table.path, note)
    elif soft := np.sum(events.confidence < 1):
        note(
            f"{table.path}: {soft} events have a confidence below 1, and train as soft targets. "
            f"In files that validate or test, those of {references.LEAST_CONFIDENCE} or more count."
        )
    for clip, label, onset, offset, level in references.merged(events, table.path, note).rows():
        hard = label, onset, offset
        recordings[clip].events.append(hard if level == 1 else (*hard, level))
    marked = zip(events.clip, events.label, strict=True)
    _mark_unlabelled_classes(recordings, audio.source.table, classes, marked, note)
    return recordings
