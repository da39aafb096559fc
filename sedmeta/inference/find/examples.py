"""A table of marked events, as one search for each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sedmeta.audio.decoding import inspect_audio
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.inference.batch import Input
from sedmeta.metrics.task5 import SHOTS
from sedmeta.tables.events import Annotation, EventTable
from sedmeta.tables.names import ClipIndex, distinct_labels, label_key

Marked = list[tuple[Path, Annotation]]
_FALSE_ALARM_LABELS = {"neg", "negative", "false", "false_alarm", "false_positive"}
_MOST_LABELS, _MOST_MARKS = 100, 2000
_EVENT_SECONDS = 0.002, 60.0


@dataclass(frozen=True)
class Search:
    label: str
    positives: Marked
    negatives: Marked
    unknown: Marked
    exhaustive: bool  # every such event up to the last positive is marked, as in DCASE Task 5


def searches(table: EventTable, inputs: Sequence[Input], shots: int | None) -> list[Search]:
    """Task 5's tables give their first five events, and others all, unless `shots` says."""
    paths = {file: _recording(file, table.path, inputs) for file in table.files}
    marks = sorted(
        ((paths[e.file], e) for e in table.events), key=lambda mark: (mark[0], mark[1].onset)
    )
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
        _require_usable(table.path, label, positives, negatives)
        found.append(Search(label, positives, negatives, unknown, table.format == "task5"))
    return found


def _require_usable(table: Path, label: str, positives: Marked, negatives: Marked) -> None:
    require(
        len(positives) > 1, f"{table} marks one event {label!r}. Mark two at least; five is better."
    )
    require(
        len(positives) + len(negatives) <= _MOST_MARKS,
        f"{table} has over {_MOST_MARKS} marks, the limit.",
    )
    lengths = {
        path: inspect_audio(path).seconds for path in {path for path, _ in positives + negatives}
    }
    for path, event in positives + negatives:
        require(
            event.onset < lengths[path],
            f"{table} marks an event at {event.onset:g} s, and {path} ends at {lengths[path]:g} s.",
        )
    for _, event in positives:
        require(
            _EVENT_SECONDS[0] <= event.offset - event.onset <= _EVENT_SECONDS[1],
            f"{table}: the event at {event.onset:g} s must last from 2 ms to 60 s. "
            "Mark its start and its end.",
        )


def _recording(file: str, table: Path, inputs: Sequence[Input]) -> Path:
    if file:
        position = ClipIndex(item.path.as_posix() for item in inputs).find(file)
        if position is not None:
            return inputs[position].path
        require(
            (table.parent / file).is_file(),
            f"{table} names {file}, which is neither in the audio nor beside the table.",
        )
        return (table.parent / file).absolute()
    # Raven and Audacity name a table after its recording.
    named = [item for item in inputs if table.name.startswith(f"{item.path.stem}.")]
    if len(named) == 1 or len(inputs) == 1:
        return (named or inputs)[0].path
    raise SedmetaError(
        f"{table} does not say which recording it marks ({some_of((i.name for i in inputs), 3)}). "
        f"Name it after that one, as in {inputs[0].path.stem}.txt, or add a filename column."
    )
