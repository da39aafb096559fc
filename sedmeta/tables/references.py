"""From an event table to the truth that metrics and training take."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.core.events import Events, Reference
from sedmeta.tables.delimited import read_table
from sedmeta.tables.events import EventTable
from sedmeta.tables.names import ClipIndex, distinct_labels, label_indices
from sedmeta.tables.writing import write_table

Note = Callable[[str], object]


def count_note(note: Note, where: object, counts: dict[str, int]) -> None:
    """Say what was handled in a table, if anything was."""
    if handled := [f"{count} {what}" for what, count in counts.items() if count]:
        note(f"{where}: {'; '.join(handled)}.")


def as_events(
    table: EventTable,
    clips: ClipIndex,
    classes: list[str],
    note: Note,
    durations: np.ndarray | None = None,
) -> Events:
    """The table's events in the given clips, with each class's overlapping events merged."""
    present = [event for event in table.events if event.status == "POS"]
    labels = label_indices((event.label for event in present), classes, table.path)
    clip_of = {
        file: clips.find(file) if file or len(clips.names) != 1 else 0 for file in table.files
    }
    events = Events.from_rows(
        (clip, labels[e.label], e.onset, e.offset, 1.0 if e.confidence is None else e.confidence)
        for e in present
        if (clip := clip_of[e.file]) is not None
    )
    lasting = events[events.length > 0]
    merged = lasting.merged()
    late = 0 if durations is None else np.sum(merged.offset > durations[merged.clip] + 1e-6)
    counts = {
        "empty rows skipped": table.blank_rows,
        "events of no length dropped": len(events) - len(lasting),
        "overlapping events merged": len(lasting) - len(merged),
        "events run past their clip's end": int(late),
    }
    count_note(note, table.path, counts)
    return merged


def read_durations(path: Path) -> dict[str, float]:
    table = read_table(
        path,
        {"filename": ("file", "Audiofilename"), "duration": ("length", "seconds", "duration (s)")},
    )
    durations: dict[str, float] = {}
    for row, (name, seconds) in enumerate(
        zip(table.filled("filename"), *table.numbers("duration"), strict=True)
    ):
        if not seconds or seconds < 0:
            raise SedmetaError(f"{table.place(row)}: the duration must be above 0.")
        if durations.setdefault(name, seconds) != seconds:
            raise SedmetaError(f"{table.place(row)}: {name} has another duration further up.")
    return durations


def write_durations(path: Path, reference: Reference) -> None:
    assert reference.durations is not None
    write_table(
        path,
        [
            ("filename", "duration"),
            *zip(reference.clips, reference.durations.tolist(), strict=True),
        ],
    )


def read_reference(table: EventTable, durations: Path | None, note: Note) -> Reference:
    """Clips that only the durations list are scored as clips without events."""
    truth = table.path
    classes = distinct_labels(event.label for event in table.events if event.status == "POS")
    require(classes, f"{truth} has no events, so there is nothing to score against.")
    require(classes[0] or len(classes) == 1, f"{truth} has events both with and without a label.")
    clips, seconds = table.files, None
    if durations is not None:
        listed = read_durations(durations)
        clips, seconds = list(listed), np.array(list(listed.values()))
        index = ClipIndex(clips)
        found = {file: index.find(file) for file in table.files if file or len(clips) != 1}
        unlisted = [file for file, clip in found.items() if clip is None]
        require(not unlisted, f"{durations} lacks the duration of {some_of(unlisted)}.")
        extra = len(clips) - len(table.files)
        count_note(
            note, durations, {"clips are not in the truth, and count as having no events": extra}
        )
    return Reference(
        clips, classes, as_events(table, ClipIndex(clips), classes, note, seconds), seconds
    )


def restricted(reference: Reference, kept: np.ndarray) -> Reference:
    """The reference for the clips where the mask `kept` is true."""
    events = reference.events[kept[reference.events.clip]]
    events.clip[:] = (np.cumsum(kept) - 1)[events.clip]
    clips = [clip for clip, keep in zip(reference.clips, kept, strict=True) if keep]
    durations = None if reference.durations is None else reference.durations[kept]
    return Reference(clips, reference.classes, events, durations)
