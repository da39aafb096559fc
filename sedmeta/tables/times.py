"""Times in the unit that their heading gives, and refusals of those that are plainly in another."""

import itertools
from collections.abc import Sequence

import numpy as np

from sedmeta.core.errors import SedmetaError, require
from sedmeta.tables.annotations import Annotation, EventTable, RateOf
from sedmeta.tables.delimited import Table, heading_key

_PER_SECOND = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1000.0),
    **dict.fromkeys(("min", "minutes"), 1 / 60),
    **dict.fromkeys(("sample", "samples", "samp"), 0.0),  # the recording's rate
}
_UNIT_OF: dict[str, str] = {}
_REMEDY = (
    "Are its times in milliseconds or samples? Give seconds, or name the unit in the header, "
    "as in onset_ms or onset_s."
)


def _with_units(*stems: str) -> tuple[str, ...]:
    units = itertools.product(_PER_SECOND, ("", "in"), stems)
    headings = {heading_key(stem) + link + unit: unit for unit, link, stem in units}
    _UNIT_OF.update(headings)
    return tuple(headings)


ONSET_HEADINGS = _with_units(
    "onset", "start", "start time", "begin time", "begin", "onset time", "time start", "t start"
)
OFFSET_HEADINGS = _with_units(
    "offset", "end", "end time", "stop", "stop time", "offset time", "time end", "t end"
)
DURATION_HEADINGS = (*_with_units("duration", "length", "delta time", "dur"), "seconds")
RATE_HEADINGS = ("sampling rate", "rate", "sr", "fs", "sample rate (Hz)")


def states_unit(table: Table, column: str) -> bool:
    """Whether a column's heading names its unit, or its cells are clock times."""
    key = heading_key(table.heading(column))
    return bool(_UNIT_OF.get(key, "s")) or ":" in "".join(table[column][:100])


def in_seconds(
    table: Table,
    column: str,
    values: list[float | None],
    files: Sequence[str],
    rate_of: RateOf | None = None,
) -> list[float | None]:
    """A column's `values` in seconds. Samples need a `sample_rate` column, or the audio."""
    per_second = _PER_SECOND[_UNIT_OF.get(heading_key(table.heading(column)), "")]
    if per_second == 1 or ":" in "".join(table[column]):
        return values
    rates: Sequence[float | None] = [per_second] * len(values)
    if not per_second and "sample_rate" in table.columns:
        (rates,) = table.numbers("sample_rate")
    elif not per_second:
        known = {file: rate_of(file) if rate_of else None for file in set(files)}
        # A recording that is missing has no rate, and its events are left out in any case.
        rates = [known[file] or (1 if any(known.values()) else None) for file in files]
    seconds: list[float | None] = []
    for row, (value, rate) in enumerate(zip(values, rates, strict=True)):
        if value is not None and (rate is None or rate <= 0):
            raise SedmetaError(
                f"{table.place(row)}: {table.heading(column)} counts samples, and their rate is "
                "not known. Add a column sample_rate, or give seconds."
            )
        seconds.append(value / rate if value is not None and rate else None)
    return seconds


def require_within(
    table: EventTable, events: Sequence[Annotation], lengths: Sequence[float] | np.ndarray
) -> None:
    """Refuse events that lie further past their recordings' `lengths` than a cut file explains."""
    onset, offset = _times(events)
    seconds = np.asarray(lengths, float)
    outside = (onset >= seconds) & (offset > onset)
    wrong = offset > np.maximum(20 * seconds, seconds + 60)
    late = outside | (offset > 2 * seconds + 1)
    # Raven and Audacity mark on the sound itself, so none of their marks can lie outside it.
    if table.format in ("raven", "audacity"):
        wrong |= outside
    elif 2 * late.sum() > len(late):
        wrong |= late
    if wrong.any():
        event, length = events[wrong.argmax()], seconds[wrong.argmax()]
        remedy = {
            "raven": "If its times run on across several files, add the measurements Begin File "
            "and File Offset (s) in Raven. Otherwise it marks another recording.",
            "audacity": "Its times must be in seconds, not milliseconds or samples, and of this "
            "recording.",
        }
        raise SedmetaError(
            f"{table.path} marks an event at {event.onset:g} s to {event.offset:g} s, past the end "
            f"of {event.file or 'its recording'} at {length:g} s. "
            + remedy.get(table.format, _REMEDY)
        )


def require_seconds(table: EventTable) -> None:
    """Where no recording's length is known: refuse whole numbers that make events last minutes."""
    if table.unit_is_stated or not table.events:
        return
    onset, offset = _times(table.events)
    usual = np.median(offset - onset)
    require(
        usual < 100 or offset.max() < 1000 or (onset % 1).any() or (offset % 1).any(),
        f"{table.path} has only whole numbers for times, and its usual event lasts {usual:g} s. "
        f"{_REMEDY} Or add --durations.",
    )


def require_one_unit(one: EventTable, other: EventTable) -> None:
    """Refuse a table whose events are hundreds of times as long, and as late, as the other's."""
    if one.events and other.events:
        scales = [
            np.array([np.median(offset - onset), offset.max()])
            for onset, offset in (_times(one.events), _times(other.events))
        ]
        for table, own, theirs in zip((one, other), scales, scales[::-1], strict=True):
            require(
                table.unit_is_stated or not theirs.all() or (own < 200 * theirs).any(),
                f"The times in {table.path} are {own[1] / max(theirs[1], 1e-9):.0f} times those "
                f"in the other table. {_REMEDY}",
            )


def _times(events: Sequence[Annotation]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([e.onset for e in events], float), np.array([e.offset for e in events], float)
