"""Tables of marked events, as one search for each label."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import AudioInfo, inspect_audio
from sedmeta.core.errors import require, some_of
from sedmeta.tables.annotations import SHOTS, Annotation, EventTable
from sedmeta.tables.names import distinct_labels, label_key
from sedmeta.tables.times import require_within

log = logging.getLogger(__name__)

MOST_LABELS = 100
_MOST_MARKS = 300  # of one kind for one label; more would teach nothing new
_FALSE_ALARM_LABELS = {"neg", "negative", "false", "false_alarm", "false_positive"}
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.000_099, 120.0
_ODD_LENGTH = 20  # times the median, or that share of it


class Track(NamedTuple):
    """One channel of a recording, counted from 1, or with None their mix."""

    path: Path
    channel: int | None = None


class Mark(NamedTuple):
    """A stretch of a track, in seconds, and perhaps its band."""

    track: Track
    onset: float
    offset: float
    low_hz: float | None = None
    high_hz: float | None = None

    @property
    def seconds(self) -> float:
        """Its length."""
        return self.offset - self.onset

    def __str__(self) -> str:
        return f"{self.onset:g} s in {self.track.path.name}"


@dataclass(frozen=True)
class Search:
    """One label to look for, with the marks that show what it is and is not."""

    label: str
    examples: list[Mark] = field(default_factory=list)
    rejected: list[Mark] = field(default_factory=list)
    others: list[Mark] = field(default_factory=list)  # of other labels
    unknown: list[Mark] = field(default_factory=list)
    surveyed: list[Mark] = field(default_factory=list)  # stretches that the user went through
    complete: list[Mark] = field(default_factory=list)  # those where every such event is marked
    marked: list[Mark] = field(default_factory=list)  # all that is not to be reported again
    channels: tuple[int | None, ...] = (None,)
    only_in: Path | None = None  # the one recording that it is for


def searches(
    tables: Sequence[EventTable], inputs: Sequence[Path], shots: int | None, channel: int | None
) -> list[Search]:
    """From tables whose files are paths. In Task 5's, each marked recording is its own task.

    Task 5's tables give their first five events, and others all, unless `shots` says. `channel`
    overrides the tables'; 0 is the mix.
    """
    tasks = next((table for table in tables if _has_several_tasks(table, inputs)), None)
    if tasks is None:
        return _Sorter(tables, shots, channel).searches()
    unmarked = [path.name for path in inputs if str(path) not in tasks.files]
    require(
        not unmarked,
        f"Task 5's tables each serve one recording, and {tasks.path} has none for "
        f"{some_of(unmarked)}.",
    )
    found = []
    for path in inputs:
        own = [replace(t, events=[e for e in t.events if e.file == str(path)]) for t in tables]
        found += [replace(s, only_in=path) for s in _Sorter(own, shots, channel).searches()]
    return found


def _has_several_tasks(table: EventTable, inputs: Sequence[Path]) -> bool:
    if table.format != "task5" or table.is_reviewed:
        return False
    files = [event.file for event in table.events]
    each_has_shots = all(files.count(str(path)) >= SHOTS for path in inputs)
    return table.path.is_dir() or (len(set(files)) > 1 and each_has_shots)


class _Sorter:
    """Deals the rows of some tables out to a search for each label."""

    def __init__(self, tables: Sequence[EventTable], shots: int | None, channel: int | None):
        self.tables, self.shots, self.channel = tables, shots, channel
        self.names = some_of(table.path for table in tables)
        self.names_channels = any(table.names_channels for table in tables)
        self.inspect = functools.cache(inspect_audio)

    def searches(self) -> list[Search]:
        rows = [(table, event) for table in self.tables for event in table.events]
        wanted = [event.label for _, event in rows if event.status == "POS" and event.label]
        wanted = [label for label in wanted if label_key(label) not in _FALSE_ALARM_LABELS]
        labels = distinct_labels(wanted)
        # Task 5's output names no label, so verdicts on it go with the only one.
        self.unnamed = labels[0] if len(labels) == 1 else ""
        if any(e.status == "POS" and not self._label(e) for _, e in rows):
            labels.insert(0, "")
        require(labels, f"{self.names} marks no events to look for.")
        require(
            len(labels) <= MOST_LABELS,
            f"{self.names} has {len(labels)} labels; the limit is {MOST_LABELS}.",
        )
        found = [self._search(label) for label in labels]
        require(
            any(search.examples for search in found),
            f"{self.names}: an event must last from 0.1 ms to {_LONGEST_SECONDS:g} s. "
            "Mark its start and its end, in seconds and not in milliseconds or samples.",
        )
        return [self._usable(search) for search in found if search.examples]

    def _label(self, event: Annotation) -> str:
        return event.label or ("" if event.verdict is None else self.unnamed)

    def _search(self, label: str) -> Search:
        search = Search(label)
        for table in self.tables:
            is_task5, examples = table.format == "task5", []
            for event in sorted(table.events, key=lambda event: event[:3]):
                key = label_key(self._label(event))
                is_own = key == label_key(label)
                if key in _FALSE_ALARM_LABELS or (is_own and event.status == "NEG"):
                    search.rejected.append(self._mark(table, event))
                elif is_own and event.verdict == "right":
                    search.examples.append(self._mark(table, event))
                elif is_own and event.status == "POS":
                    examples.append(event)
                elif is_own and event.verdict is None:
                    search.unknown.append(self._mark(None, event))
                elif event.status == "POS" and not is_task5:
                    search.others.append(self._mark(table, event))
            first = list(dict.fromkeys(examples))[: self.shots or (SHOTS if is_task5 else None)]
            marks = [self._mark(table, event) for event in first]
            search.examples.extend(marks)
            search.surveyed.extend(_stretches(marks, from_start=is_task5))
            search.complete.extend(_stretches(marks, from_start=True) if is_task5 else [])
        usable = _of_usual_length(list(dict.fromkeys(search.examples)))
        return replace(search, examples=usable, marked=usable + search.rejected + search.others)

    def _mark(self, table: EventTable | None, event: Annotation) -> Mark:
        """A mark that is listened to comes with its `table`, and must lie in its recording."""
        path = Path(event.file)
        info = self.inspect(path)
        if table:
            _require_audible(table, event, info)
        channel = self.channel
        if channel is None and self.names_channels:
            channel = event.channel
        track = Track(path, channel if channel and info.channels > 1 else None)
        offset = max(event.onset, min(event.offset, info.seconds))
        return Mark(track, event.onset, offset, event.low_hz, event.high_hz)

    def _usable(self, search: Search) -> Search:
        kinds = {name: getattr(search, name) for name in ("examples", "rejected", "others")}
        if max(map(len, kinds.values())) > _MOST_MARKS:
            log.info(
                f"{search.label or self.names}: of each kind of mark, an even sample of up to "
                f"{_MOST_MARKS} is learnt from."
            )
        few = {name: own[evenly_spaced(_MOST_MARKS, len(own))] for name, own in kinds.items()}
        unsampled = set(search.examples) - set(few["examples"])
        named = {self.channel or mark.track.channel or 0 for mark in search.examples} - {0}
        unknown = search.unknown + sorted(unsampled)
        return replace(search, **few, unknown=unknown, channels=tuple(sorted(named)) or (None,))


def _stretches(marks: Sequence[Mark], from_start: bool) -> list[Mark]:
    """In each track, from the first of the marks, which are in order, to the last."""
    found: dict[Track, Mark] = {}
    for mark in marks:
        first = found.get(mark.track, mark._replace(onset=0) if from_start else mark)
        found[mark.track] = Mark(mark.track, first.onset, max(first.offset, mark.offset))
    return list(found.values())


def _of_usual_length(marks: list[Mark]) -> list[Mark]:
    """A slip of the mouse must not set the pace for all."""
    usable = [mark for mark in marks if _SHORTEST_SECONDS <= mark.seconds <= _LONGEST_SECONDS]
    usual = median(mark.seconds for mark in usable) if usable else 0
    usable = [mark for mark in usable if usual / _ODD_LENGTH <= mark.seconds <= usual * _ODD_LENGTH]
    if odd := sorted(set(marks) - set(usable)):
        log.warning(f"Set aside, as far too short or too long: the marks at {some_of(odd)}.")
    return usable


def _require_audible(table: EventTable, event: Annotation, info: AudioInfo) -> None:
    if event.offset > info.seconds:
        require_within(table, [event], [info.seconds])
    require(
        event.onset < info.seconds,
        f"{table.path} marks an event at {event.onset:g} s, after the end of {event.file}.",
    )
    seconds = event.offset - event.onset
    require(
        not event.high_hz or not seconds or event.high_hz > min(1 / seconds, 20),
        f"{table.path}: the band of the event at {event.onset:g} s ends at {event.high_hz} Hz, "
        "too low for a sound so short. Give Hz, without a thousands separator.",
    )
