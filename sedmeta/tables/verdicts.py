"""The column `verdict` of a reviewed table: right, wrong, or empty where nobody has judged."""

from dataclasses import replace

from sedmeta.core.errors import SedmetaError
from sedmeta.tables.annotations import Note, Status, Verdict, count_note
from sedmeta.tables.delimited import Table
from sedmeta.tables.names import label_key

_SPELLINGS: dict[str, Verdict] = {
    **dict.fromkeys(("right", "correct", "yes", "y", "true", "1"), "right"),
    **dict.fromkeys(("wrong", "incorrect", "no", "n", "false", "0"), "wrong"),
    **dict.fromkeys(("", "?", "unsure", "na", "n/a"), ""),
}


def read_verdicts(table: Table) -> list[Verdict | None]:
    """Each row's verdict; None if the table has no such column."""
    if "verdict" not in table.columns:
        return [None] * len(table.lines)
    for row, cell in enumerate(table["verdict"]):
        if label_key(cell) not in _SPELLINGS:
            raise SedmetaError(
                f"{table.place(row)}: the verdict is {cell!r}, not right, wrong or empty."
            )
    return [_SPELLINGS[label_key(cell)] for cell in table["verdict"]]


def judged(status: Status, verdict: Verdict | None) -> Status:
    """A row's status, given its verdict."""
    if verdict is None or status == "NEG":
        return status
    return "POS" if verdict == "right" else "NEG" if verdict == "wrong" else "UNK"


def only_right(table: Table, note: Note) -> Table:
    """Of a reviewed table, the rows that are right. They are certain, so lose any confidence."""
    if "verdict" not in table.columns:
        return table
    rows = [row for row, verdict in enumerate(read_verdicts(table)) if verdict == "right"]
    left_out = len(table.lines) - len(rows)
    count_note(note, table.path, {"rows whose verdict is not right are left out": left_out})
    columns = {
        name: [cells[row] for row in rows]
        for name, cells in table.columns.items()
        if name not in ("verdict", "confidence")
    }
    return replace(table, columns=columns, lines=[table.lines[row] for row in rows])
