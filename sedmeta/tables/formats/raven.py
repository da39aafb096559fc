"""Raven's selection tables."""

import itertools
import re
from collections.abc import Mapping, Sequence

from sedmeta.audio.decoding import AudioInfo
from sedmeta.core.errors import require
from sedmeta.tables.annotations import Annotation, EventTable
from sedmeta.tables.cells import Cell, is_number
from sedmeta.tables.delimited import Table, heading_key
from sedmeta.tables.event_rows import EventRows

# Raven's other measurements are numbers with a unit in brackets.
_OWN = re.compile("selection|view|end(path|file)|(begin|end)(date|clocktime|datetime|hour)")


def recognises(table: Table) -> bool:
    """By the heading Begin Time (s)."""
    return heading_key(table.heading("onset")) == "begintimes"


def read(rows: EventRows) -> EventTable:
    """An event for each selection. The label may be in a column of any name."""
    table = rows.table
    selections = next((table[n] for n in table.columns if heading_key(n) == "selection"), None)
    rows.choice.pass_over(name for name in rows.choice.unread if _is_measurement(table, name))
    events: dict[object, Annotation] = {}
    for row, event in rows.labelled(any_lone_column=True):
        # A selection is listed once for each view and channel.
        number = selections[row] if selections else ""
        key = (number, event.file, event.onset, event.label) if number else row
        if key not in events or _detail(event) > _detail(events[key]):
            events[key] = event
    if not any(offset is not None for offset in rows.numbers["file_offset"]):
        _require_own_times(table, list(events.values()))
    return rows.as_table("raven", list(events.values()))


def _is_measurement(table: Table, name: str) -> bool:
    if name.endswith(")"):
        return is_number(next(filter(None, table[name])).partition(";")[0])
    return bool(_OWN.fullmatch(heading_key(name)))


def _detail(event: Annotation) -> tuple[bool, bool, int]:
    return bool(event.verdict), event.high_hz is not None, -event.channel


def _require_own_times(table: Table, events: list[Annotation]) -> None:
    """Only where two files' events interleave do the times surely count from each file's start."""
    in_order = sorted(events, key=lambda event: event.onset)
    turns = [file for file, _ in itertools.groupby(event.file for event in in_order)]
    require(
        len(turns) < 2 or len(turns) > len(set(turns)),
        f"{table.path} marks several files, and its times may run on from one to the next. "
        "Add the measurement File Offset (s) in Raven, and save it again.",
    )


def as_rows(events: Sequence[Annotation], files: Mapping[str, AudioInfo]) -> list[Sequence[Cell]]:
    """With the header. Raven opens `files` end to end, so the times run on across them."""
    ends = itertools.accumulate((info.seconds for info in files.values()), initial=0.0)
    starts = dict(zip(files, ends, strict=False))
    header = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"]
    header += ["Low Freq (Hz)", "High Freq (Hz)", "Begin File", "File Offset (s)", "Annotation"]
    has_confidence = any(event.confidence is not None for event in events)
    has_clock = any(event.clock_time for event in events)
    rows: list[Sequence[Cell]] = [
        header + ["Confidence"] * has_confidence + ["Clock Time"] * has_clock
    ]
    for number, event in enumerate(events, 1):
        times = (round(starts[event.file] + time, 6) for time in (event.onset, event.offset))
        top = files[event.file].rate / 2
        band = event.low_hz or 0, min(event.high_hz or top, top)
        own: list[Cell] = [event.file, event.onset, " ".join(event.label.split())]
        own += [event.confidence] * has_confidence + [event.clock_text] * has_clock
        rows.append([number, "Spectrogram 1", event.channel, *times, *band, *own])
    return rows
