"""DCASE Task 4's table of file, onset, offset and label, and any other with such a header."""

from collections.abc import Iterable, Sequence

from sedmeta.tables.annotations import Annotation, EventTable
from sedmeta.tables.cells import Cell
from sedmeta.tables.event_rows import EventRows


def read(rows: EventRows) -> EventTable:
    """An event for each row."""
    return rows.as_table("task4", [event for _, event in rows.labelled()])


def as_rows(events: Sequence[Annotation], files: Iterable[str]) -> list[Sequence[Cell]]:
    """With the header. Those of `files` that have no events get a row of empty fields."""
    header = ["filename", "onset", "offset", "event_label"]
    header += ["confidence"] * any(event.confidence is not None for event in events)
    with_events = {event.file for event in events}
    empty = ([file, *[None] * (len(header) - 1)] for file in files if file not in with_events)
    return [header, *(event[: len(header)] for event in events), *empty]
