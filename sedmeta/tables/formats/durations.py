"""A table of each clip's length."""

from pathlib import Path

from sedmeta.core.errors import SedmetaError
from sedmeta.tables import times
from sedmeta.tables.annotations import Note
from sedmeta.tables.columns import ColumnChoice
from sedmeta.tables.delimited import read_table


class Durations(dict[str, float]):
    """Each clip's length in seconds, by name."""

    unit_is_stated = True


def read_durations(path: Path, note: Note = lambda _: None) -> Durations:
    """Read the columns filename and duration."""
    table = read_table(
        path, {"duration": times.DURATION_HEADINGS}, {"sample_rate": times.RATE_HEADINGS}
    )
    choice = ColumnChoice(table, ["duration", "sample_rate"])
    files, durations = choice.listed_files(), Durations()
    lengths = times.in_seconds(table, "duration", table.numbers("duration")[0], files)
    for row, (name, seconds) in enumerate(zip(files, lengths, strict=True)):
        if not seconds or seconds < 0:
            raise SedmetaError(f"{table.place(row)}: the duration must be above 0.")
        if durations.setdefault(name, seconds) != seconds:
            raise SedmetaError(f"{table.place(row)}: {name} has another duration further up.")
    durations.unit_is_stated = times.states_unit(table, "duration")
    choice.tell(note)
    return durations
