"""The one writer of tables, in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sedmeta._utils.files import write_text
from sedmeta.audio.decoding import AudioInfo
from sedmeta.tables.annotations import Annotation, TableFormat
from sedmeta.tables.cells import Cell, escaped
from sedmeta.tables.formats import audacity, raven, task4, task5


def table_as_text(rows: Iterable[Sequence[Cell]], separator: str, keep_names: bool = False) -> str:
    """Rows as lines. With tabs, or `keep_names`, a name that starts with a dash stays as it is."""
    text, keep_names = io.StringIO(), keep_names or separator == "\t"
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(
        [escaped(cell, keep_names) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def separator_for(path: Path, kind: TableFormat = "task4") -> str:
    """Commas for .csv and tabs for .tsv. For another suffix, what the format's own tools take."""
    own = "," if kind == "task5" else "\t"
    return {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), own)


def write_table(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    """Comma-separated if `path` ends in .csv, and otherwise tab-separated."""
    write_text(path, table_as_text(rows, separator_for(path)))


def write_event_table(
    path: Path,
    events: Sequence[Annotation],
    kind: TableFormat = "task4",
    files: Mapping[str, AudioInfo | None] | None = None,
) -> None:
    """`files` are the recordings, in order.

    Task 4's format gives those without events a row of empty fields. Raven's needs their details.
    """
    events = [e._replace(onset=round(e.onset, 6), offset=round(e.offset, 6)) for e in events]
    if kind == "audacity":
        write_text(path, audacity.as_text(events))
        return
    if kind == "raven":
        rows = raven.as_rows(events, {name: info for name, info in (files or {}).items() if info})
    else:
        rows = task5.as_rows(events) if kind == "task5" else task4.as_rows(events, files or ())
    write_text(path, table_as_text(rows, separator_for(path, kind), keep_names=kind == "task5"))
