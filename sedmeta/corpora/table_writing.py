"""The one writer of tables, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sedmeta.contracts.files import write_text
from sedmeta.corpora.event_tables import Annotation, TableFormat

Cell = str | float | None


def as_text(cell: str, separator: str) -> str:
    """Mark with an apostrophe what a spreadsheet would run as a formula. Reading undoes it."""
    # The official scorers must find YouTube names, which may start with a dash, unchanged.
    harmless = separator == "\t" and re.fullmatch(r"-[\w.-]+", cell)
    return f"'{cell}" if re.match(r"'*[=+\-@]", cell) and not harmless else cell


def table_as_text(rows: Iterable[Sequence[Cell]], separator: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(
        [as_text(cell, separator) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def separator_for(path: Path) -> str:
    return "," if path.suffix.lower() == ".csv" else "\t"


def write_table(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    """Comma-separated if `path` ends in .csv, and otherwise tab-separated."""
    write_text(path, table_as_text(rows, separator_for(path)))


def write_event_table(
    path: Path, events: Sequence[Annotation], kind: TableFormat = "task4", files: Sequence[str] = ()
) -> None:
    """In Task 4's format, those of `files` that have no events get a row of empty fields."""
    events = [e._replace(onset=round(e.onset, 6), offset=round(e.offset, 6)) for e in events]
    if kind == "audacity":
        write_text(path, "".join(map(_audacity_label, events)))
        return
    rows: list[list[Cell]]
    if kind == "raven":
        header = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"]
        header += ["Low Freq (Hz)", "High Freq (Hz)", "Begin File", "Annotation"]
        rows = [
            [
                number,
                "Spectrogram 1",
                1,
                e.onset,
                e.offset,
                e.low_hz or 0,
                e.high_hz,
                e.file,
                e.label,
            ]
            for number, e in enumerate(events, 1)
        ]
    elif kind == "task5":
        header = ["Audiofilename", "Starttime", "Endtime"]
        rows = [[e.file, e.onset, e.offset] for e in events]
    else:
        header = ["filename", "onset", "offset", "event_label"]
        rows = [[e.file, e.onset, e.offset, e.label] for e in events]
    if any(event.confidence is not None for event in events):
        header.append("confidence" if kind == "task4" else "Confidence")
        for row, event in zip(rows, events, strict=True):
            row.append(event.confidence)
    if kind == "task4":
        with_events = {event.file for event in events}
        rows += [[file, *[None] * (len(header) - 1)] for file in files if file not in with_events]
    write_table(path, [header, *rows])


def _audacity_label(event: Annotation) -> str:
    label = as_text(" ".join(event.label.split()), "\t")
    band = f"\\\t{event.low_hz or 0:f}\t{event.high_hz:f}\n" if event.high_hz else ""
    return f"{event.onset:f}\t{event.offset:f}\t{label}\n{band}"
