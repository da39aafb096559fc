"""The one reader of event tables: DCASE Task 4 and Task 5, Raven and Audacity."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.tables.delimited import (
    Columns,
    Table,
    heading_key,
    parse_table,
    split_rows,
    table_text,
)

TableFormat = Literal["task4", "task5", "raven", "audacity"]
Status = Literal["POS", "NEG", "UNK"]

MAX_CLASSES = 10_000
FILE_HEADINGS = (
    "file",
    "file name",
    "audio file",
    "Audiofilename",
    "Begin File",
    "Begin Path",
    "recording",
)
LABEL_HEADINGS = (
    "event_label",
    "class",
    "event",
    "category",
    "Annotation",
    "Species",
    "Call type",
    "tag",
)

_TIMES: Columns = {
    "onset": (
        "start",
        "start time",
        "Begin Time (s)",
        "begin",
        "onset (s)",
        "start (s)",
        "start time (s)",
    ),
    "offset": ("end", "end time", "End Time (s)", "stop", "offset (s)", "end (s)"),
}
_OTHERS: Columns = {
    "filename": FILE_HEADINGS,
    "label": LABEL_HEADINGS,
    "confidence": ("score", "probability"),
    "low_hz": ("Low Freq (Hz)",),
    "high_hz": ("High Freq (Hz)",),
    "selection": (),
    "file_offset": ("File Offset (s)",),
}
# Raven's measurements carry a unit in brackets; these have none.
_RAVEN_OWN = {
    "view",
    "channel",
    "beginpath",
    "endpath",
    "endfile",
    "begindate",
    "beginclocktime",
    "notes",
}
_STATUSES: dict[str, Status] = {"POS": "POS", "NEG": "NEG", "UNK": "UNK"}
_NUMBER = re.compile(r"-?[\d.,]+([eE][-+]?\d+)?")


class Annotation(NamedTuple):
    file: str  # empty where a table serves one recording and does not name it
    onset: float
    offset: float
    label: str = ""
    confidence: float | None = None
    status: Status = "POS"
    low_hz: float | None = None
    high_hz: float | None = None


@dataclass(frozen=True)
class EventTable:
    path: Path
    format: TableFormat
    events: list[Annotation]
    files: list[str] = field(default_factory=list)  # those without events too
    blank_rows: int = 0

    @property
    def labels(self) -> list[str]:
        return sorted({event.label for event in self.events})


def read_event_table(path: Path, text: str | None = None) -> EventTable:
    """Read the table in `path`, or `text` that came from there. Its format is recognised."""
    text = table_text(path) if text is None else text
    table = parse_table(path, text, _TIMES, _OTHERS)
    if table is None:
        return _read_audacity(path, text)
    headings = {heading_key(heading) for heading in table.headings}
    kind: TableFormat = "task4"
    if "begintimes" in headings:
        kind = "raven"
    elif "audiofilename" in headings:
        kind = "task5"
    return _from_table(table, kind)


def _read_audacity(path: Path, text: str) -> EventTable:
    """Start, end and text, without a header. A row that starts with a backslash gives the band."""
    columns: dict[str, list[str]] = {name: [] for name in (*_TIMES, "label", "low_hz", "high_hz")}
    lines: list[int] = []
    separator = next((mark for mark in "\t;" if mark in text), ",")
    for number, cells in split_rows(path, text, separator):
        start, end, label, *_ = *cells, "", "", ""
        if lines and start == "\\":
            columns["low_hz"][-1], columns["high_hz"][-1] = end, label
        elif _NUMBER.fullmatch(start) and _NUMBER.fullmatch(end) and not any(cells[3:]):
            for own, cell in zip(columns.values(), (start, end, label, "", ""), strict=True):
                own.append(cell)
            lines.append(number)
        elif any(cells[0 if lines else 1 :]):  # a title has one cell; a header may name other units
            break
    else:
        if lines or not text.strip():
            return _from_table(Table(path, columns, lines), "audacity")
    raise SedmetaError(
        f"{path} has no header with the columns onset and offset, and line {number} "
        f"({separator.join(cells)[:80]!r}) is not an Audacity label: start, end and text."
    )


def _from_table(table: Table, kind: TableFormat) -> EventTable:
    blank = [""] * len(table.lines)
    files = table.filled("filename") if "filename" in table.columns else blank
    onsets, offsets = table.numbers("onset", "offset")
    confidences, lows, highs, file_offsets = (
        table.numbers(name)[0] if name in table.columns else [None] * len(blank)
        for name in ("confidence", "low_hz", "high_hz", "file_offset")
    )
    selections = table.columns.get("selection", blank) if kind == "raven" else blank
    marks = _marks(table, kind)
    events: dict[object, Annotation] = {}
    for row, (onset, offset) in enumerate(zip(onsets, offsets, strict=True)):
        if onset is None and offset is None and not any(label for label, _ in marks[row]):
            continue  # a clip without events
        if onset is None or offset is None or not 0 <= onset <= offset:
            raise SedmetaError(
                f"{table.place(row)}: {_fault(onset, offset)}{files[row] and f' in {files[row]}'}."
            )
        if (within_file := file_offsets[row]) is not None:  # Raven times run on across files
            onset, offset = within_file, within_file + offset - onset
        low, high = (None if hz is None or hz < 0 else hz for hz in (lows[row], highs[row]))
        for label, status in marks[row]:
            event = Annotation(
                files[row], onset, offset, label, confidences[row], status, low, high
            )
            # Raven lists a selection once for each view.
            key = (selections[row], files[row], onset, label) if selections[row] else (row, label)
            if key not in events or events[key].high_hz is None:
                events[key] = event
    result = EventTable(
        table.path, kind, list(events.values()), list(dict.fromkeys(files)), table.blank_rows
    )
    require(
        len(result.labels) <= MAX_CLASSES, f"{table.path} has over {MAX_CLASSES} labels, the limit."
    )
    return result


def _fault(onset: float | None, offset: float | None) -> str:
    if onset is None or offset is None:
        return "an event lacks its onset or offset"
    return (
        f"the onset {onset:g} is negative"
        if onset < 0
        else f"the offset {offset:g} is before the onset {onset:g}"
    )


def _marks(table: Table, kind: TableFormat) -> list[list[tuple[str, Status]]]:
    """Each row's labels, and whether each is present, absent or unknown."""
    own = [name for name in table.columns if name not in {*_TIMES, *_OTHERS}]
    if kind == "task5" and "label" not in table.columns and own:
        return _task5_marks(table, own)
    column = "label" if "label" in table.columns else None
    if column is None and kind == "raven":
        free = [
            n
            for n in own
            if not n.endswith(")") and heading_key(n) not in _RAVEN_OWN and any(table[n])
        ]
        require(
            len(free) < 2,
            f"{table.path}: any of {some_of(free)} may hold the labels. Name it Annotation.",
        )
        column = next(iter(free), None)
    labels = table[column] if column else [""] * len(table.lines)
    status = next((name for name in own if heading_key(name) in ("status", "q")), None)
    statuses = _statuses(table, status) if status else ["POS"] * len(labels)
    return [[mark] for mark in zip(labels, statuses, strict=True)]  # type: ignore[list-item]


def _statuses(table: Table, column: str) -> list[Status]:
    for row, cell in enumerate(table[column]):
        if cell and cell.upper() not in _STATUSES:
            raise SedmetaError(f"{table.place(row)}: {column} is {cell!r}, not POS, NEG or UNK.")
    return [_STATUSES.get(cell.upper(), "POS") for cell in table[column]]


def _task5_marks(table: Table, columns: list[str]) -> list[list[tuple[str, Status]]]:
    marked = [name for name in columns if any(cell.upper() in _STATUSES for cell in table[name])]
    if not marked:
        return [[("", "POS")]] * len(table.lines)
    statuses = {name: _statuses(table, name) for name in marked}
    return [
        [
            (name.upper() if name == "q" else name, statuses[name][row])
            for name in marked
            if table[name][row]
        ]
        for row in range(len(table.lines))
    ]
