"""The table to review, and the recording that each of its events lies in."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from sedmeta.audio.decoding import inspect_audio
from sedmeta.core.errors import require, some_of
from sedmeta.inference.batch import Input
from sedmeta.tables import per_recording
from sedmeta.tables.annotations import EventTable, count_note, tell
from sedmeta.tables.events import read_event_table
from sedmeta.tables.names import ClipIndex, distinct_labels, label_indices, label_key

log = logging.getLogger(__name__)


def read_detections(source: Path, inputs: Sequence[Input]) -> tuple[EventTable, dict[str, Path]]:
    """A table or a folder of them; and the recordings at hand, by the table's names for them."""
    index = ClipIndex(item.path.as_posix() for item in inputs)

    def rate_of(file: str) -> int | None:
        position = index.find(file) if file else per_recording.find_named(source, index)
        is_known = position is not None or len(inputs) == 1
        return inspect_audio(inputs[position or 0].path).rate if is_known else None

    if source.is_dir():
        tables = per_recording.read_table_folder(source, log.info, index, rate_of)
        table = EventTable.joined(source, tables)
    else:
        table = read_event_table(source, rate_of=rate_of)
    is_named = any(table.files) and not source.is_dir()
    table = per_recording.placed(table, index, log.info)
    tell(log.info, source, table.remarks)
    events = [event for event in table.events if event.status != "NEG" or event.verdict]
    require(events, f"{source} has no events to review.")
    found = index.find_all(table.files, source, log.info)
    absent = {event.file: None for event in events if found[event.file] is None}
    require(
        any(event.file not in absent for event in events),
        f"{source} names {some_of(absent, 3)}, and the audio is {some_of(index.names, 3)}.",
    )
    counts = {
        "rows marked NEG are left out": len(table.events) - len(events),
        f"recordings are not in the audio, and stay unreviewed ({some_of(absent, 3)})": len(absent),
    }
    count_note(log.info, source, counts)
    names = {
        file: file if is_named or at is None else inputs[at].name for file, at in found.items()
    }
    paths = {names[file]: inputs[at].path for file, at in found.items() if at is not None}
    return replace(table, events=events).with_files(names), paths


def rows_to_judge(table: EventTable, files: Collection[str], labels: Collection[str]) -> list[int]:
    """The events in `files` and, if any are given, of `labels`."""
    known = distinct_labels(event.label for event in table.events if event.file in files)
    label_indices(labels, known, "--labels")
    wanted = set(map(label_key, labels or known))
    return [
        row
        for row, event in enumerate(table.events)
        if event.file in files and label_key(event.label) in wanted
    ]
