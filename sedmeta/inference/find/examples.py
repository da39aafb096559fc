"""A table of marked events, as one search for each label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sedmeta.audio.decoding import inspect_audio
from sedmeta.core.errors import require, some_of
from sedmeta.metrics.task5 import SHOTS
from sedmeta.tables.annotations import Annotation, EventTable
from sedmeta.tables.names import distinct_labels, label_key
from sedmeta.tables.times import require_within

Marked = list[tuple[Path, Annotation]]
_FALSE_ALARM_LABELS = {"neg", "negative", "false", "false_alarm", "false_positive"}
_MOST_LABELS, _MOST_MARKS = 100, 2000
_EVENT_SECONDS = 0.002, 60.0


@dataclass(frozen=True)
class Search:
    """One label to look for, with the marks that show what it is and is not."""

    label: str
    positives: Marked
    negatives: Marked
    unknown: Marked
    exhaustive: bool  # every such event up to the last positive is marked, as in DCASE Task 5
    only_in: Path | None = None  # the one recording that it is for


def searches(table: EventTable, inputs: Sequence[Path], shots: int | None) -> list[Search]:
    """From a table whose files are paths. In Task 5's, each marked recording is its own task.

    Task 5's tables give their first five events, and others all, unless `shots` says.
    """
    marks = sorted(((Path(e.file), e) for e in table.events), key=lambda m: (m[0], m[1].onset))
    by_recording: dict[Path, Marked] = {}
    for mark in marks:
        by_recording.setdefault(mark[0], []).append(mark)
    each_has_shots = all(len(by_recording.get(path, [])) >= SHOTS for path in inputs)
    several_tasks = table.path.is_dir() or (len(by_recording) > 1 and each_has_shots)
    if table.format != "task5" or not several_tasks:
        return _for_each_label(table, marks, shots)
    unmarked = [path.name for path in inputs if path not in by_recording]
    require(
        not unmarked,
        f"Task 5's tables each serve one recording, and {table.path} has none for "
        f"{some_of(unmarked)}.",
    )
    return [
        replace(search, only_in=path)
        for path in inputs
        for search in _for_each_label(table, by_recording[path], shots)
    ]


def _for_each_label(table: EventTable, marks: Marked, shots: int | None) -> list[Search]:
    false_alarms = [mark for mark in marks if label_key(mark[1].label) in _FALSE_ALARM_LABELS]
    marks = [mark for mark in marks if label_key(mark[1].label) not in _FALSE_ALARM_LABELS]
    labels = distinct_labels(event.label for _, event in marks if event.status == "POS")
    require(labels, f"{table.path} marks no events to look for.")
    require(
        len(labels) <= _MOST_LABELS,
        f"{table.path} has {len(labels)} labels; the limit is {_MOST_LABELS}.",
    )
    found = []
    for label in labels:
        own = [mark for mark in marks if label_key(mark[1].label) == label_key(label)]
        positives, negatives, unknown = (
            [m for m in own if m[1].status == status] for status in ("POS", "NEG", "UNK")
        )
        positives = list(dict.fromkeys(positives))[
            : shots or (SHOTS if table.format == "task5" else None)
        ]
        others = (
            []
            if table.format == "task5"
            else [m for m in marks if label_key(m[1].label) != label_key(label)]
        )
        negatives += false_alarms + [mark for mark in others if mark[1].status != "UNK"]
        _require_usable(table, label, positives, negatives)
        found.append(Search(label, positives, negatives, unknown, table.format == "task5"))
    return found


def _require_usable(source: EventTable, label: str, positives: Marked, negatives: Marked) -> None:
    table, marks = source.path, positives + negatives
    require(
        len(positives) > 1, f"{table} marks one event {label!r}. Mark two at least; five is better."
    )
    require(
        len(positives) + len(negatives) <= _MOST_MARKS,
        f"{table} has over {_MOST_MARKS} marks, the limit.",
    )
    infos = {path: inspect_audio(path) for path in {path for path, _ in marks}}
    for path, event in marks:
        # Every example is listened to, so none may lie outside, whatever the format.
        if event.onset >= infos[path].seconds:
            require_within(source, [event], [infos[path].seconds])
        require(
            event.onset < infos[path].seconds,
            f"{table} marks an event at {event.onset:g} s, after the end of {path}.",
        )
        require(
            event.channel == 1 or infos[path].channels == 1,
            f"{table} marks channel {event.channel} of {path.name}, and find hears all channels "
            "together. Save that channel as a file of its own or, to search the mix, set the "
            "table's Channel to 1.",
        )
    for _, event in positives:
        require(
            _EVENT_SECONDS[0] <= event.offset - event.onset <= _EVENT_SECONDS[1],
            f"{table}: the event at {event.onset:g} s must last from 2 ms to 60 s. "
            "Mark its start and its end, in seconds and not in milliseconds or samples.",
        )
        require(
            not event.high_hz or event.high_hz * (event.offset - event.onset) > 2,
            f"{table}: the band of the event at {event.onset:g} s ends at {event.high_hz} Hz, "
            "too low for a sound so short. Give Hz, without a thousands separator.",
        )
