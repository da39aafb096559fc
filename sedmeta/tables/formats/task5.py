"""DCASE Task 5's tables: a column for each class, or `Q`, that says POS, NEG or UNK."""

from collections.abc import Sequence

from sedmeta.tables.annotations import Annotation, EventTable
from sedmeta.tables.cells import Cell
from sedmeta.tables.columns import LABEL_HEADINGS
from sedmeta.tables.delimited import Table, heading_key
from sedmeta.tables.event_rows import STATUSES, EventRows
from sedmeta.tables.verdicts import judged


def recognises(table: Table) -> bool:
    """By the heading Audiofilename."""
    return "audiofilename" in map(heading_key, table.headings.values())


def read(rows: EventRows) -> EventTable:
    """An event for each mark in a class's column; without such columns, for each row."""
    table, unread = rows.table, rows.choice.unread
    marked = [name for name in unread if any(cell.upper() in STATUSES for cell in table[name])]
    known = set(map(heading_key, LABEL_HEADINGS))
    if not marked or any(heading_key(name) in known for name in unread if name not in marked):
        return rows.as_table("task5", [event for _, event in rows.labelled()])
    statuses = {name: rows.statuses(name) for name in marked}
    labels = {name: "Q" if heading_key(name) in ("q", "status") else name for name in marked}
    any_mark = ["".join(cells) for cells in zip(*(table[name] for name in marked), strict=True)]
    events, unmarked = [], 0
    for row, event in rows.events(any_mark, statuses[marked[0]]):
        unmarked += not any_mark[row]
        for name in marked:
            if table[name][row]:
                status = judged(statuses[name][row], event.verdict)
                events.append(event._replace(label=labels[name], status=status))
    result = rows.as_table("task5", events)
    if unmarked:
        result.remarks.append(f"{unmarked} rows have no POS, NEG or UNK, and are left out")
    return result


def as_rows(events: Sequence[Annotation]) -> list[Sequence[Cell]]:
    """The three columns that the official scorer takes, and a fourth only for named classes."""
    header = ["Audiofilename", "Starttime", "Endtime"]
    header += ["event_label"] * any(event.label not in ("", "Q") for event in events)
    return [header, *(event[:4][: len(header)] for event in events)]
