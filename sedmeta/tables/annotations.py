"""What every format of event table is read into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, Self

SHOTS = 5  # the first events of a Task 5 table, which are its examples
TableFormat = Literal["task4", "task5", "raven", "audacity"]
Status = Literal["POS", "NEG", "UNK"]
Verdict = Literal["right", "wrong", ""]
Note = Callable[[str], object]
"""Takes a sentence for the user."""
RateOf = Callable[[str], float | None]
"""The sample rate of the recording that a table names so, if it is at hand."""


class Annotation(NamedTuple):
    """One marked event, with times in seconds from the start of its recording."""

    file: str  # empty where a table serves one recording and does not name it
    onset: float
    offset: float
    label: str = ""
    confidence: float | None = None
    status: Status = "POS"
    low_hz: float | None = None
    high_hz: float | None = None
    channel: int = 1
    clock_time: datetime | None = None  # of the onset, where `detect` or `find` can tell
    verdict: Verdict | None = None  # in a reviewed table, where it also sets the status

    @property
    def clock_text(self) -> str | None:
        """The clock time in ISO 8601, to the millisecond."""
        return self.clock_time.isoformat(timespec="milliseconds") if self.clock_time else None


@dataclass(frozen=True)
class EventTable:
    """The events of one table, or of a folder of them."""

    path: Path
    format: TableFormat
    events: list[Annotation]
    files: list[str] = field(default_factory=list)  # those without events too
    blank_rows: int = 0
    remarks: list[str] = field(default_factory=list)  # how it was read, where that is not plain
    synonyms: dict[str, list[str]] = field(default_factory=dict)  # a label's other names
    unit_is_stated: bool = True
    may_name_files: list[str] = field(default_factory=list)  # columns, where none surely does
    names_channels: bool = False  # otherwise every event's channel is 1, and means all

    @property
    def labels(self) -> list[str]:
        """Every label, sorted."""
        return sorted({event.label for event in self.events})

    @property
    def is_reviewed(self) -> bool:
        """Whether any row is from a table with verdicts."""
        return any(event.verdict is not None for event in self.events)

    def with_files(self, names: dict[str, str]) -> Self:
        """With each recording under the name that `names` gives it."""
        events = [Annotation(names[event.file], *event[1:]) for event in self.events]
        return replace(self, events=events, files=list(dict.fromkeys(names.values())))

    @classmethod
    def joined(cls, path: Path, tables: Sequence[EventTable]) -> Self:
        """The tables in the folder `path` as one. A mix of formats counts as Task 4's."""
        formats = {table.format for table in tables if table.events}
        return cls(
            path,
            formats.pop() if len(formats) == 1 else "task4",
            [event for table in tables for event in table.events],
            list(dict.fromkeys(file for table in tables for file in table.files)),
            sum(table.blank_rows for table in tables),
            list(dict.fromkeys(remark for table in tables for remark in table.remarks)),
            {label: names for table in tables for label, names in table.synonyms.items()},
            all(table.unit_is_stated for table in tables),
            names_channels=any(table.names_channels for table in tables),
        )


def tell(note: Note, where: object, remarks: Sequence[str]) -> None:
    """Pass remarks on a table on to the user."""
    for remark in remarks:
        note(f"{where}: {remark}.")


def count_note(note: Note, where: object, counts: dict[str, int]) -> None:
    """Say what was handled in a table, if anything was."""
    if handled := [f"{count} {what}" for what, count in counts.items() if count]:
        note(f"{where}: {'; '.join(handled)}.")
