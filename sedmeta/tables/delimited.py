"""The one reader of delimited text, forgiving of how people and spreadsheets save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sedmeta._utils.files import read_text
from sedmeta.core.errors import SedmetaError, require

MAX_TABLE_BYTES = 256 * 2**20
_SEPARATORS = "\t,;| "
_LINES_SEARCHED_FOR_HEADER = 50

Columns = Mapping[str, Sequence[str]]
"""For each column that a reader wants, the other headings under which it is found."""


@dataclass(frozen=True)
class Table:
    """Cells as trimmed text. Wanted columns go by the reader's names, the rest by their heading."""

    path: Path
    columns: dict[str, list[str]]
    lines: list[int]
    blank_rows: int = 0
    headings: Sequence[str] = ()

    def __getitem__(self, column: str) -> list[str]:
        return self.columns[column]

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def filled(self, column: str) -> list[str]:
        """A column in which no cell may be empty."""
        cells = self[column]
        if "" in cells:
            raise SedmetaError(f"{self.place(cells.index(''))}: the {column} is empty.")
        return cells

    def numbers(self, *columns: str) -> list[list[float | None]]:
        """Columns of finite numbers with a decimal point or comma; None for an empty cell."""
        has_points = any("." in cell for column in columns for cell in self[column])
        return [
            [self._number(row, column, cell, has_points) for row, cell in enumerate(self[column])]
            for column in columns
        ]

    def _number(self, row: int, column: str, cell: str, has_points: bool) -> float | None:
        if not cell:
            return None
        if has_points and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
            raise SedmetaError(
                f"{self.place(row)}: the {column} {cell} is ambiguous, as other numbers have a "
                "decimal point. Use one decimal mark and no thousands separator."
            )
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise SedmetaError(f"{self.place(row)}: the {column} {cell!r} is not a finite number.")
        return value


def heading_key(heading: str) -> str:
    """`Event Label`, `event_label` and `EVENT-LABEL` are one heading."""
    return re.sub(r"[\W_]+", "", heading.casefold())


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
    require(
        not path.is_file() or path.stat().st_size <= MAX_TABLE_BYTES,
        f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MB, the limit for a table. Split it.",
    )
    return unicodedata.normalize("NFC", read_text(path))


def parse_table(
    path: Path, text: str, required: Columns, optional: Columns | None = None
) -> Table | None:
    """As `read_table`, from text; None if no line holds the required headings."""
    top = text[: 2**18].split("\n")[:_LINES_SEARCHED_FOR_HEADER]
    for skipped, line in enumerate(top):
        # The commonest separator first, so that a lone required column does not mislead.
        for separator in sorted(_SEPARATORS, key=lambda s: -line.count(s) if s != " " else 1):
            _, headings = next(split_rows(path, line, separator), (0, []))
            if len(_locate(headings, required)) == len(required):
                rows = split_rows(path, text.split("\n", skipped)[-1], separator, skipped)
                next(rows)
                return _collect(path, headings, rows, {**required, **(optional or {})})
    return None


def split_rows(
    path: Path, text: str, separator: str, skipped: int = 0
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield skipped + reader.line_num, [unmarked(cell.strip()) for cell in cells]
    except csv.Error as error:
        raise SedmetaError(f"{path}, line {skipped + reader.line_num}: {error}.") from error


def unmarked(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return cell[1:] if cell[:1] == "'" and re.match(r"'+[=+\-@]", cell) else cell


def _locate(headings: Sequence[str], wanted: Columns) -> dict[int, str]:
    keys = [heading_key(heading) for heading in headings]
    located = {}
    for name, others in wanted.items():
        if present := [key for key in map(heading_key, (name, *others)) if key in keys]:
            located[keys.index(present[0])] = name
    return located


def _is_total(cells: list[str], above: list[list[str]]) -> bool:
    """Whether a last row is a spreadsheet's sums."""
    return (
        cells[0].casefold() in ("total", "totals", "sum")
        and all(row[0] != cells[0] for row in above)
        and not any(re.search(r"[^\W\d]", cell) for cell in cells[1:])
    )


def _collect(
    path: Path, headings: list[str], rows: Iterable[tuple[int, list[str]]], wanted: Columns
) -> Table:
    width = len(headings)
    kept, lines, blank = [], [], 0
    for line, cells in rows:
        if not any(cells) or cells == headings:  # tables joined end to end repeat their header
            blank += 1
            continue
        if any(cells[width:]):
            raise SedmetaError(
                f"{path}, line {line} has {len(cells)} cells under {width} headings. "
                "Quote any cell that holds the separator."
            )
        if any("\n" in cell for cell in cells if cell.count("\n") > 1):
            raise SedmetaError(f"{path}: a quotation mark before line {line} is never closed.")
        kept.append(cells + [""] * (width - len(cells)))
        lines.append(line)
    if kept and _is_total(kept[-1], kept[:-1]):
        del kept[-1], lines[-1]
    located = _locate(headings, wanted)
    columns: dict[str, list[str]] = {}
    for index, heading in enumerate(headings):
        if name := located.get(index, heading):
            require(name not in columns, f"{path} has two columns named {name}. Remove one.")
            columns[name] = [cells[index] for cells in kept]
    return Table(path, columns, lines, blank, headings)
