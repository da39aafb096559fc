"""The one reader of delimited text, forgiving of how people and spreadsheets save it."""

import csv
import functools
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sedmeta._utils.files import read_text
from sedmeta.core.errors import SedmetaError, require
from sedmeta.tables.cells import ambiguous_number, is_number, number, unescaped
from sedmeta.tables.names import has_audio_suffix

MAX_TABLE_BYTES = 256 * 2**20
_LINES_SEARCHED_FOR_HEADER = 50
_UNITS = {"", "s", "sec", "seconds", "ms", "milliseconds", "samples", "hz", "khz", "db"}

Columns = Mapping[str, Sequence[str]]
"""For each column that a reader wants, the other headings under which it is found."""


@dataclass(frozen=True)
class Table:
    """Cells as trimmed text. Wanted columns go by the reader's names, the rest by their heading."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]
    blank_rows: int = 0
    headings: dict[str, str] = field(default_factory=dict)  # each column's, as the file has it

    def __getitem__(self, column: str) -> list[str]:
        return self.columns[column]

    def place(self, row: int) -> str:
        """The file and line of a row, for a message."""
        return f"{self.path}, line {self.lines[row]}"

    def heading(self, column: str) -> str:
        """What the file calls a column."""
        return self.headings.get(column, column)

    def filled(self, column: str) -> list[str]:
        """A column in which no cell may be empty."""
        cells = self[column]
        if "" in cells:
            raise SedmetaError(f"{self.place(cells.index(''))}: the {column} is empty.")
        return cells

    def numbers(self, *columns: str) -> list[list[float | None]]:
        """Columns of finite numbers, which share one decimal mark; None for an empty cell."""
        try:
            plain = [[float(cell) if cell else None for cell in self[name]] for name in columns]
            if math.isfinite(sum(sum(filter(None, values)) for values in plain)):
                return plain
        except ValueError:
            pass
        doubtful = ambiguous_number([cell for name in columns for cell in self[name]])
        return [self._numbers(name, doubtful) for name in columns]

    def _numbers(self, column: str, doubtful: str | None) -> list[float | None]:
        values = [number(cell) if cell else None for cell in self[column]]
        for row, (cell, value) in enumerate(zip(self[column], values, strict=True)):
            if cell == doubtful:
                raise SedmetaError(
                    f"{self.place(row)}: the {self.heading(column)} {cell} is ambiguous beside "
                    "the other numbers. Use one decimal mark and no thousands separator."
                )
            if value and not math.isfinite(value):
                raise SedmetaError(
                    f"{self.place(row)}: the {self.heading(column)} {cell!r} is not a finite "
                    "number."
                )
        return values


@functools.lru_cache(maxsize=4096)
def heading_key(heading: str) -> str:
    """`Event Label`, `event_label` and `EVENT-LABEL` are one heading."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> Table:
    """Read the table below the first line that holds the `required` headings."""
    text = table_text(path)
    table = parse_table(path, text, required, optional)
    if table is None:
        first_line = text.strip().partition("\n")[0][:100]
        found = f"It starts with {first_line!r}." if first_line else "It is empty."
        raise SedmetaError(f"{path} has no header with the columns {', '.join(required)}. {found}")
    return table


def table_text(path: Path) -> str:
    """The text of a table on disk, unless it is past the limit."""
    require(
        not path.is_file() or path.stat().st_size <= MAX_TABLE_BYTES,
        f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MB, the limit for a table. Split it.",
    )
    return tidied(read_text(path))


def tidied(text: str) -> str:
    """With accents composed, and without NUL padding or the byte-order marks of joined files."""
    text = re.sub(r'(?<!\0)\0++(?=[\t,;"\n]|\Z)', "", text) if "\0" in text else text
    return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\ufeff", ""))


def parse_table(
    path: Path, text: str, required: Columns, optional: Columns | None = None
) -> Table | None:
    """As `read_table`, from text; None if no line holds the required headings."""
    top = text[: 2**18].split("\n", _LINES_SEARCHED_FOR_HEADER)[:_LINES_SEARCHED_FOR_HEADER]
    for separators in ("\t,;|", " "):  # spaces last, as a title is full of them
        for skipped, line in enumerate(top):
            # The commonest separator first, so that a lone required column does not mislead.
            for separator in sorted(separators, key=lambda mark: -line.count(mark)):
                headings = _cells_of(line, separator)
                if len(_locate(headings, required)) == len(required):
                    _require_no_rows(path, top[:skipped], separator, len(headings))
                    body = text[sum(map(len, top[: skipped + 1])) + skipped + 1 :]
                    rows = split_rows(path, body, separator, skipped + 1, len(headings))
                    return _collect(path, headings, rows, {**required, **(optional or {})})
    return None


def split_rows(
    path: Path, text: str, separator: str, skipped: int = 0, width: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells. A quoted cell may hold line breaks, but not a row of `width`."""
    # Only a quotation that is still open at the end can swallow the blank line that is added.
    reader = csv.reader(io.StringIO(f"{text}\n\n"), delimiter=separator, skipinitialspace=True)
    last, line = text.count("\n") + 2, 0
    has_escapes = "'" in text or "\\u" in text
    try:
        for cells in reader:
            first, line = line + 1, reader.line_num
            if line > first and (line == last or _holds_rows(cells, separator, width)):
                raise SedmetaError(
                    f"{path}, line {skipped + first}: a quotation mark is not closed, so it would "
                    "swallow what follows. Close or remove it."
                )
            if line < last - 1 or cells:
                cells = list(map(str.strip, cells))
                yield skipped + first, list(map(unescaped, cells)) if has_escapes else cells
    except csv.Error as error:
        raise SedmetaError(
            f"{path}, line {skipped + line + 1}: {error}. Is a quotation mark not closed?"
        ) from error


def _holds_rows(cells: list[str], separator: str, width: int) -> bool:
    least = 1 if separator == "\t" else width - 1
    return width == 1 or any("\n" in cell and cell.count(separator) >= least for cell in cells)


def _cells_of(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[: 2**17]], delimiter=separator, skipinitialspace=True), [])
    return [unescaped(cell.strip()) for cell in cells]


def _require_no_rows(path: Path, above: list[str], separator: str, width: int) -> None:
    """A title may stand above the header. Rows get there when the header is sorted with them."""
    for line, text in enumerate(above, 1):
        cells = _cells_of(text, separator)
        is_row = len(cells) == width and sum(map(is_number, cells)) > 1
        is_row |= len(cells) == width > 2 and has_audio_suffix(cells[0]) and all(cells[:3])
        require(not is_row, f"{path}, line {line} is a row above the header. Put the header first.")


@functools.lru_cache(maxsize=256)
def _ranks(headings: tuple[str, ...]) -> dict[str, int]:
    keys = dict.fromkeys(map(heading_key, headings))
    return {key: rank for rank, key in enumerate(keys)}


def _locate(headings: Sequence[str], wanted: Columns) -> dict[int, str]:
    keys = list(map(heading_key, headings))
    located = {}
    for name, others in wanted.items():
        ranks = _ranks((name, *others))
        if present := [key for key in keys if key in ranks]:
            located[keys.index(min(present, key=ranks.__getitem__))] = name
    return located


def _is_units(cells: list[str]) -> bool:
    units = [heading_key(cell) for cell in cells]
    return any(units) and set(units) <= _UNITS and (len(cells) > 2 or "" in units)


def _is_total(cells: list[str], above: list[list[str]]) -> bool:
    """Whether a last row is a spreadsheet's sums."""
    first, *rest = filter(None, cells)
    return (
        first.casefold().rstrip(":") in ("total", "totals", "sum", "grand total")
        and all(first not in row for row in above)
        and all(map(is_number, rest))
    )


def _collect(
    path: Path, headings: list[str], rows: Iterable[tuple[int, list[str]]], wanted: Columns
) -> Table:
    width = len(headings)
    kept, lines, blank = [], [], 0
    for line, cells in rows:
        # Tables joined end to end repeat their header, and one that was pasted may end in a fence.
        if not any(cells) or cells == headings or cells == ["```"]:
            blank += 1
            continue
        if len(cells) != width:
            require(
                not any(cells[width:]),
                f"{path}, line {line} has {len(cells)} cells under {width} headings. "
                "Quote any cell that holds the separator.",
            )
            cells = (cells + [""] * width)[:width]
        kept.append(cells)
        lines.append(line)
    if kept and _is_units(kept[0]):
        raise SedmetaError(
            f"{path}, line {lines[0]} is a row of units. Remove it, and name any unit but seconds "
            "in the header, as in onset_ms."
        )
    if kept and _is_total(kept[-1], kept[:-1]):
        del kept[-1], lines[-1]
    table, located = Table(path, {}, lines, blank), _locate(headings, wanted)
    for index, heading in enumerate(headings):
        cells = [row[index] for row in kept]
        if not heading and all(cell.isdigit() for cell in cells if cell):
            continue  # the rows' numbers, or nothing
        name = located.get(index, heading or f"column {index + 1}")
        require(name not in table.columns, f"{path} has two columns named {name}. Remove one.")
        table.columns[name], table.headings[name] = cells, heading or name
    return table
