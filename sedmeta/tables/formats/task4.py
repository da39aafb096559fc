"""DCASE Task 4's table of file, onset, offset and label, and any other with such a header."""

from collections.abc import Iterable, Sequence

from sedmeta.tables.annotations import Annotation, EventTable
from sedmeta.tables.cells import Cell
from sedmeta.tables.event_rows import EventRows


def read(rows: EventRows) -> EventTable:
    """An event for each row."""
    return rows.as_table("task4", [event for _, event in rows.labelled()])


def as_rows(
    events: Sequence[Annotation], files: Iterable[str], names_channels: bool = False
) -> list[Sequence[Cell]]:
    """With the header. Those of `files` that have no events get a row of empty fields.

    After the first four, a column is there only if some event needs it.
    """
    details: dict[str, list[Cell]] = {
        "confidence": [event.confidence for event in events],
        "low_hz": [event.low_hz for event in events],
        "high_hz": [event.high_hz for event in events],
        "channel": [event.channel for event in events],
        "clock_time": [event.clock_text for event in events],
    }
    if not names_channels and set(details["channel"]) <= {1}:
        del details["channel"]
    details = {name: own for name, own in details.items() if own.count(None) < len(own)}
    header = ["filename", "onset", "offset", "event_label", *details]
    rows = ([*event[:4], *rest] for event, *rest in zip(events, *details.values(), strict=True))
    with_events = {event.file for event in events}
    empty = ([file, *[None] * (len(header) - 1)] for file in files if file not in with_events)
    return [header, *rows, *empty]
