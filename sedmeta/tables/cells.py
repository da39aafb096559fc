"""What a cell means: a number as people write them, or text that must stay text."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Sequence

Cell = str | float | None

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d*)?)")
_SPACED = re.compile(r"[1-9]\d{0,2}(?:[\s'\u2019]\d{3})+(?:[.,]\d+)?")
_WITH_COMMAS = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,})")
_WITH_POINTS = re.compile(r"[1-9]\d{0,2}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,})")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")
_FORMULA = re.compile(r"'*[=+\-@]")


def number(cell: str) -> float:
    """With either decimal mark, with thousands set apart, or as [h:]mm:ss. NaN if it is none."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        cell = unicodedata.normalize("NFKC", cell)
    with contextlib.suppress(ValueError):  # typed in full-width characters
        return float(cell)
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, seconds = clock.groups("0")
        return round(3600 * float(hours) + 60 * float(minutes) + number(seconds), 9)
    for pattern, mark in ((_SPACED, r"[\s'\u2019]"), (_WITH_COMMAS, ","), (_WITH_POINTS, r"\.")):
        if pattern.fullmatch(cell):
            return number(re.sub(mark, "", cell))
    return math.nan


def is_number(cell: str) -> bool:
    """Whether `number` reads it."""
    return math.isfinite(number(cell))


def identifier(cell: str) -> str:
    """A whole number in plain digits, however a spreadsheet dressed it. Other text stays."""
    if cell.isascii() and cell.isdigit():
        return cell
    value = number(re.sub("[.,]", "", cell) if _EITHER.fullmatch(cell) else cell)
    return str(int(value)) if value.is_integer() else cell


def ambiguous_number(cells: Sequence[str]) -> str | None:
    """A cell such as 1,500, unless the other cells show that its mark is the decimal one."""
    doubtful, marks = [], set()
    for cell in dict.fromkeys(cells):
        if _EITHER.fullmatch(cell):
            doubtful.append(cell)
        elif cell.isdigit():
            marks.add("none")
        elif cell:
            marks.add("," if cell.rfind(",") > cell.rfind(".") else "." if "." in cell else "")
    if "." in marks or ("," not in marks and any("." in cell for cell in doubtful)):
        return next((cell for cell in doubtful if "," in cell), None)
    if "," in marks:
        return next((cell for cell in doubtful if "." in cell), None)
    return next(iter(doubtful), None) if "none" in marks else None


def escaped(cell: str, keep_names: bool) -> str:
    r"""Text as it is written. `unescaped` undoes it.

    What a spreadsheet would run as a formula gets an apostrophe, and a byte of a file name that is
    not UTF-8 is spelt out, as `\udce9`. The official scorers must find YouTube names, which may
    start with a dash, unchanged: `keep_names` is for them.
    """
    if not cell.isascii():
        cell = cell.encode(errors="backslashreplace").decode()
    if _FORMULA.match(cell) and not (keep_names and re.fullmatch(r"-[\w.-]+", cell)):
        return f"'{cell}"
    return cell


def unescaped(cell: str) -> str:
    """The text that `escaped` was given."""
    if cell[:1] == "'" and _FORMULA.match(cell):
        cell = cell[1:]
    return _BYTE.sub(lambda byte: chr(int(byte[1], 16)), cell) if "\\u" in cell else cell
