"""Start, end and text without a header: Audacity's labels, and Scaper's."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sedmeta.core.errors import SedmetaError
from sedmeta.tables.annotations import Annotation
from sedmeta.tables.cells import escaped, is_number, unescaped
from sedmeta.tables.delimited import Table, split_rows

_TIME = r'"?-?(?:[\d.,:\xa0\u202f]*\d)\.?(?:[eE][-+]?\d+)?"?'
_STARTS = {
    separator: re.compile(
        rf" *{_TIME} *{re.escape(separator)} *{_TIME} *({re.escape(separator)}|$)"
    )
    for separator in "\t;| ,"
}
_COLUMNS = ("onset", "offset", "label", "confidence", "low_hz", "high_hz")


def separator_of(line: str) -> str | None:
    """What separates the cells of a line that starts with two times; None for any other line."""
    return next((mark for mark, start in _STARTS.items() if start.match(line[:200])), None)


def parse(path: Path, text: str) -> Table | None:
    """None if no line is a label. A row that starts with a backslash gives the last one's band."""
    lines = text.split("\n")
    separator = next(filter(None, map(separator_of, lines[:50])), None)
    if separator is None:
        return None if text.strip() else Table(path, {name: [] for name in _COLUMNS}, [])
    rows: list[list[str]] = []
    numbers = []
    for number, cells in _split(path, text, lines, separator):
        start, end, label, confidence, *_ = *cells, "", "", "", ""
        is_label = is_number(start) and is_number(end) and not any(cells[4:])
        if rows and start == "\\":
            rows[-1][4:] = end, label
        elif is_label and (not confidence or _is_confidence(label, confidence)):
            rows.append([start, end, label, confidence, "", ""])
            numbers.append(number)
        elif any(cells) and cells != ["```"] and (rows or not _is_title(cells, separator)):
            raise SedmetaError(
                f"{path} has no header with the columns onset and offset, and line {number} "
                f"({lines[number - 1][:80]!r}) is not an Audacity label: start, end and text."
            )
    return Table(path, {name: [row[n] for row in rows] for n, name in enumerate(_COLUMNS)}, numbers)


def _split(
    path: Path, text: str, lines: list[str], separator: str
) -> Iterable[tuple[int, list[str]]]:
    if separator not in "\t " or re.search(r'(?m)^"\d', text):  # a spreadsheet has saved it
        return split_rows(path, text, separator, width=3)
    # These programs quote nothing, and a label may hold spaces.
    split = (line.split("\t") if separator == "\t" else line.split(None, 2) for line in lines)
    return enumerate(([unescaped(cell.strip()) for cell in cells] for cells in split), 1)


def _is_confidence(label: str, cell: str) -> bool:
    """BirdNET adds one. Four numbers in a row are likelier two with decimal commas."""
    return is_number(cell) and not is_number(label)


def _is_title(cells: list[str], separator: str) -> bool:
    """A header of unknown words is none, as it may name another unit."""
    return not any(cells[1:]) or (separator == " " and cells[0].startswith("#"))


def as_text(events: Sequence[Annotation]) -> str:
    """Labels as Audacity imports them, each with its band if it has one."""
    lines = []
    for event in events:
        label = escaped(" ".join(event.label.split()), keep_names=True)
        lines.append(f"{event.onset:f}\t{event.offset:f}\t{label}\n")
        if event.high_hz:
            lines.append(f"\\\t{event.low_hz or 0:f}\t{event.high_hz:f}\n")
    return "".join(lines)
