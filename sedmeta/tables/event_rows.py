"""From a table's rows to events: the part that all formats share."""

from collections.abc import Iterator
from typing import cast

from sedmeta.core.errors import SedmetaError
from sedmeta.tables import times
from sedmeta.tables.annotations import Annotation, EventTable, RateOf, Status, TableFormat
from sedmeta.tables.columns import CONFIDENCE_HEADINGS, ColumnChoice
from sedmeta.tables.delimited import Columns, Table, heading_key
from sedmeta.tables.verdicts import judged, read_verdicts

STATUSES = ("POS", "NEG", "UNK")
EVENT_COLUMNS: Columns = {
    "onset": times.ONSET_HEADINGS,
    "offset": times.OFFSET_HEADINGS,
    "duration": times.DURATION_HEADINGS,
    "confidence": CONFIDENCE_HEADINGS,
    "low_hz": (
        "Low Freq (Hz)",
        "low freq",
        "low frequency",
    ),
    "high_hz": ("High Freq (Hz)", "high freq", "high frequency"),
    "file_offset": ("File Offset (s)",),
    "sample_rate": times.RATE_HEADINGS,
    "channel": (),
    "verdict": (),
    "clock_time": (),  # it follows from the recording, so nothing needs it
}


class EventRows:
    """A table's files and numbers, by row. A format adds the labels."""

    def __init__(self, table: Table, rate_of: RateOf | None = None) -> None:
        self.table, self.choice = table, ColumnChoice(table, EVENT_COLUMNS)
        self.count = len(table.lines)
        named = self.choice.files()
        self.names_files, self.files = named is not None, named or [""] * self.count
        end = "offset" if "offset" in table.columns else "duration"
        wanted = ("onset", end, "confidence", "low_hz", "high_hz", "file_offset")
        present = [name for name in wanted if name in table.columns]
        self.numbers: dict[str, list[float | None]] = {name: [None] * self.count for name in wanted}
        self.numbers.update(zip(present, table.numbers(*present), strict=True))
        self.onsets, self.offsets = (
            times.in_seconds(table, name, self.numbers[name], self.files, rate_of)
            for name in ("onset", end)
        )
        if end == "duration":
            self.offsets = [
                None if length is None else round((onset or 0) + length, 9)
                for onset, length in zip(self.onsets, self.offsets, strict=True)
            ]
        if "file_offset" in table.columns:
            self._count_from_each_file()

    def _count_from_each_file(self) -> None:
        """Raven's times run on across the files of a sequence; File Offset is the time in one."""
        within, shifts = self.numbers["file_offset"], set()
        for row, (start, onset, offset) in enumerate(
            zip(within, self.onsets, self.offsets, strict=True)
        ):
            if start is not None and onset is not None and offset is not None:
                self.onsets[row], self.offsets[row] = start, start + offset - onset
                shifts.add(onset - start)
        spread = max(shifts, default=0) - min(shifts, default=0)
        if spread > 0.1 and not self.names_files:
            raise SedmetaError(
                f"{self.table.path} marks several files, as its File Offset shows, and does not "
                "name them. Add the measurement Begin File in Raven."
            )
        if max(shifts, default=0) > 0.1:
            for row, (start, onset) in enumerate(zip(within, self.onsets, strict=True)):
                if start is None and onset is not None:
                    raise SedmetaError(f"{self.table.place(row)}: the File Offset is empty.")

    def statuses(self, column: str | None = None) -> list[Status]:
        """Each row's POS, NEG or UNK, from `column` or else from one named status or Q."""
        column = column or next(
            (name for name in self.choice.unread if heading_key(name) in ("status", "q")), None
        )
        if column is None:
            return ["POS"] * self.count
        cells = [cell.upper() or "POS" for cell in self.choice.take(column)]
        for row, cell in enumerate(cells):
            if cell not in STATUSES:
                cell = self.table[column][row]
                raise SedmetaError(
                    f"{self.table.place(row)}: {column} is {cell!r}, not POS, NEG or UNK."
                )
        return cast(list[Status], cells)

    def labelled(self, any_lone_column: bool = False) -> Iterator[tuple[int, Annotation]]:
        """`events`, with the statuses and labels in the table's own columns."""
        statuses = self.statuses()
        return self.events(self.choice.labels(any_lone_column) or [""] * self.count, statuses)

    def events(self, labels: list[str], statuses: list[Status]) -> Iterator[tuple[int, Annotation]]:
        """Each row's number and event. A row with a file alone is a recording without events."""
        lows, highs = (
            [None if hz is None or hz < 0 else hz for hz in self.numbers[name]]
            for name in ("low_hz", "high_hz")
        )
        channels = [1] * self.count
        if "channel" in self.table.columns:
            channels = [max(1, int(c[:9])) if c.isdecimal() else 1 for c in self.table["channel"]]
        verdicts = read_verdicts(self.table)
        columns = self.files, self.onsets, self.offsets, labels, self.numbers["confidence"]
        details = (
            map(judged, statuses, verdicts, strict=True),
            lows,
            highs,
            channels,
            [None] * self.count,
        )
        for row, cells in enumerate(zip(*columns, *details, verdicts, strict=True)):
            file, onset, offset, label = cells[:4]
            if onset is not None and offset is not None and 0 <= onset <= offset:
                yield row, Annotation._make(cells)
            elif label or onset is not None or offset is not None:
                raise SedmetaError(
                    f"{self.table.place(row)}: {_fault(onset, offset)}{file and f' in {file}'}."
                )

    def as_table(self, kind: TableFormat, events: list[Annotation]) -> EventTable:
        """The result, with what the user should know of how it was read."""
        return EventTable(
            self.table.path,
            kind,
            events,
            list(dict.fromkeys(self.files)),
            self.table.blank_rows,
            self.choice.remarks(),
            self.choice.synonyms,
            times.states_unit(self.table, "onset"),
            [] if self.names_files or kind == "raven" else self.choice.may_name_files(),
            "channel" in self.table.columns,
        )


def _fault(onset: float | None, offset: float | None) -> str:
    if onset is None or offset is None:
        return "an event lacks its onset or offset"
    if onset < 0:
        return f"the onset {onset:g} is negative"
    return f"the offset {offset:g} is before the onset {onset:g}"
