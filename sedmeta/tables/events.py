"""The one reader of event tables, which recognises the format."""

from pathlib import Path

from sedmeta.core.errors import SedmetaError, require
from sedmeta.tables.annotations import Annotation, EventTable, RateOf, TableFormat
from sedmeta.tables.delimited import Table, parse_table, table_text
from sedmeta.tables.event_rows import EVENT_COLUMNS, EventRows
from sedmeta.tables.formats import audacity, birdnet, raven, task4, task5

__all__ = ["MAX_CLASSES", "Annotation", "NoEventTable", "TableFormat", "read_event_table"]

MAX_CLASSES = 10_000


class NoEventTable(SedmetaError):
    """A file that has neither an event table's header nor a line of labels."""


def read_event_table(
    path: Path, text: str | None = None, rate_of: RateOf | None = None
) -> EventTable:
    """Read the table in `path`, or `text` that came from there.

    `rate_of` is asked only where the header says that the times count samples.
    """
    text = table_text(path) if text is None else text
    first_line = text[:1000].lstrip().partition("\n")[0]
    table = None if audacity.separator_of(first_line) else _below_header(path, text)
    if table is not None:
        kind = raven if raven.recognises(table) else task5 if task5.recognises(table) else task4
        result = kind.read(EventRows(table, rate_of))
    elif labels := audacity.parse(path, text):
        rows = EventRows(labels)
        result = rows.as_table("audacity", [event for _, event in rows.labelled()])
    else:
        raise NoEventTable(
            f"{path} has no header with the columns onset and offset, and no Audacity labels: "
            f"start, end and text. It starts with {first_line[:80]!r}."
        )
    require(len(result.labels) <= MAX_CLASSES, f"{path} has over {MAX_CLASSES} labels, the limit.")
    return birdnet.amended(result)


def _below_header(path: Path, text: str) -> Table | None:
    for end in ("offset", "duration"):
        required = {name: EVENT_COLUMNS[name] for name in ("onset", end)}
        if table := parse_table(path, text, required, EVENT_COLUMNS):
            return table
    return None
