"""The one writer of tables, in which users' text stays text."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sedmeta._utils.files import write_text
from sedmeta.audio.decoding import AudioInfo
from sedmeta.tables.events import Annotation, TableFormat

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
        write_text(path, "".join(map(_audacity_label, events)))
        return
    if kind == "raven":
        header, *rows = _raven_rows(events, files or {})
    elif kind == "task5" and len({event.label for event in events}) < 2:
        header, rows = ["Audiofilename", "Starttime", "Endtime"], [[*e[:3]] for e in events]
    else:
        names = (
            ["Audiofilename", "Starttime", "Endtime"]
            if kind == "task5"
            else ["filename", "onset", "offset"]
        )
        header, rows = [*names, "event_label"], [[*e[:4]] for e in events]
    if any(event.confidence is not None for event in events):
        header.append("confidence" if kind == "task4" else "Confidence")
        for row, event in zip(rows, events, strict=True):
            row.append(event.confidence)
    if kind == "task4":
        with_events = {event.file for event in events}
        rows += [
            [file, *[None] * (len(header) - 1)] for file in files or () if file not in with_events
        ]
    write_table(path, [header, *rows])


def _raven_rows(events: Sequence[Annotation], files: Mapping[str, Any]) -> list[list[Cell]]:
    """Raven opens several files end to end, and its times run on across them."""
    starts = dict(
        zip(
            files,
            itertools.accumulate((i.seconds for i in files.values()), initial=0.0),
            strict=False,
        )
    )
    rows: list[list[Cell]] = [["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"]]
    rows[0] += ["Low Freq (Hz)", "High Freq (Hz)", "Begin File", "File Offset (s)", "Annotation"]
    for number, event in enumerate(events, 1):
        times = (round(starts[event.file] + time, 6) for time in (event.onset, event.offset))
        band = event.low_hz or 0, event.high_hz or files[event.file].rate / 2
        rows.append(
            [number, "Spectrogram 1", 1, *times, *band, event.file, event.onset, event.label]
        )
    return rows


def _audacity_label(event: Annotation) -> str:
    label = as_text(" ".join(event.label.split()), "\t")
    band = f"\\\t{event.low_hz or 0:f}\t{event.high_hz:f}\n" if event.high_hz else ""
    return f"{event.onset:f}\t{event.offset:f}\t{label}\n{band}"
