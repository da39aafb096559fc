"""From an event table to the truth that metrics and training take."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sedmeta.core.errors import require, some_of
from sedmeta.core.events import Events, Reference
from sedmeta.tables import times
from sedmeta.tables.annotations import EventTable, Note, count_note, tell
from sedmeta.tables.formats.durations import read_durations
from sedmeta.tables.names import ClipIndex, distinct_labels, label_indices, label_key
from sedmeta.tables.per_recording import placed
from sedmeta.tables.writing import write_table

__all__ = [
    "LEAST_CONFIDENCE", "Note", "as_events", "as_probabilities", "hardened", "merged",
    "read_reference", "restricted", "with_probabilities", "write_durations",
]  # fmt: skip

LEAST_CONFIDENCE = 0.5  # of an event that counts in a truth to score against


def as_probabilities(given: Sequence[float | None], where: object, note: Note) -> list[float]:
    """A truth's confidences. An empty cell is 1, and so are all on another scale than 0 to 1."""
    values = [1.0 if value is None else value for value in given]
    if min(values, default=1) >= 0 and max(values, default=1) <= 1:
        return values
    note(f"{where}: the confidence is not between 0 and 1, so every label counts as certain.")
    return [1.0] * len(values)


def with_probabilities(events: Events, where: object, note: Note) -> Events:
    """With `as_probabilities` for confidences."""
    values = as_probabilities(events.confidence.tolist(), where, note)
    return replace(events, confidence=np.array(values, float))


def hardened(events: Events, where: object, note: Note) -> Events:
    """The events that count in a truth to score against."""
    sure = events[events.confidence >= LEAST_CONFIDENCE]
    if (events.confidence < 1).any():
        note(
            f"{where}: as truth, events with a confidence of {LEAST_CONFIDENCE} or more count as "
            f"certain, and the other {len(events) - len(sure)} as absent."
        )
    return sure.certain()


def merged(events: Events, where: object, note: Note) -> Events:
    """With those of one class and one confidence joined where they meet."""
    levels, rank = np.unique(events.confidence, return_inverse=True)
    joined = replace(events, label=events.label * len(levels) + rank).merged()
    count_note(note, where, {"overlapping events merged": len(events) - len(joined)})
    return replace(joined, label=joined.label // max(1, len(levels)))


def as_events(
    table: EventTable,
    clip_of: dict[str, int | None],
    classes: list[str],
    note: Note,
    durations: np.ndarray | None = None,
    is_truth: bool = True,
) -> Events:
    """The table's events, in the clip that `clip_of` gives each file. They may overlap.

    In a truth, an event that a review found right is certain, whatever its confidence.
    """
    marked = [event for event in table.events if event.status == "POS"]
    labels = label_indices((event.label for event in marked), classes, table.path)
    present = [event for event in marked if clip_of[event.file] is not None]
    levels = (None if is_truth and event.verdict else event.confidence for event in present)
    events = Events(
        np.array([clip_of[event.file] for event in present], int),
        np.array([labels[event.label] for event in present], int),
        np.array([event.onset for event in present], float),
        np.array([event.offset for event in present], float),
        np.array([1 if level is None else level for level in levels], float),
    )
    late = 0
    if durations is not None:
        times.require_within(table, present, durations[events.clip])
        late = int(np.sum(events.offset > durations[events.clip] + 1e-6))
    lasting = events[events.length > 0]
    respelt = [f"{label!r} as {classes[n]!r}" for label, n in labels.items() if label != classes[n]]
    left_out = Counter(event.verdict for event in table.events if event.status != "POS")
    counts = {
        "empty rows skipped": table.blank_rows,
        "events marked NEG or UNK left out": left_out[None] + left_out["right"],
        "events reviewed as wrong left out": left_out["wrong"],
        "events not reviewed left out": left_out[""],
        "events of no length dropped": len(events) - len(lasting),
        "events run past their clip's end": late,
        "events are marked on a channel above 1, and count for the whole recording": sum(
            event.channel > 1 for event in present
        ),
        f"labels are read in another spelling ({some_of(respelt, 3)})": len(respelt),
    }
    tell(note, table.path, table.remarks)
    count_note(note, table.path, counts)
    return lasting


def write_durations(path: Path, reference: Reference) -> None:
    """Write the table that the official scorers take."""
    assert reference.durations is not None
    rows = zip(reference.clips, reference.durations.tolist(), strict=True)
    write_table(path, [("filename", "duration"), *rows])


def read_reference(table: EventTable, durations: Path | None, note: Note) -> Reference:
    """Clips that only the durations list are scored as clips without events."""
    truth = table.path
    classes = distinct_labels(event.label for event in table.events if event.status == "POS")
    require(classes, f"{truth} has no events, so there is nothing to score against.")
    require(classes[0] or len(classes) == 1, f"{truth} has events both with and without a label.")
    clips, seconds = table.files, None
    if durations is not None:
        listed = read_durations(durations, note)
        clips, seconds = list(listed), np.array(list(listed.values()))
    index = ClipIndex(clips)
    table = table if durations is None else placed(table, index, note)
    found = index.find_all(table.files, truth, note)
    unlisted = [file for file, clip in found.items() if clip is None]
    require(not unlisted, f"{durations} lacks the duration of {some_of(unlisted)}.")
    extra = len(clips) - len(set(found.values()))
    count_note(
        note, durations, {"clips are not in the truth, and count as having no events": extra}
    )
    events = with_probabilities(as_events(table, found, classes, note, seconds), truth, note)
    events = merged(hardened(events, truth, note), truth, note)
    require(len(events), f"{truth} has no events that count, so there is nothing to score against.")
    return Reference(clips, classes, events, seconds, _unreviewed(table, found, classes))


def _unreviewed(
    table: EventTable, clip_of: dict[str, int | None], classes: list[str]
) -> Events | None:
    """The rows without a verdict, but for those that overlap one with."""
    if not table.is_reviewed:
        return None
    index = {label_key(name): number for number, name in enumerate(classes)}
    rows = [event for event in table.events if label_key(event.label) in index]
    events = Events.from_rows(
        (clip_of[e.file] or 0, index[label_key(e.label)], e.onset, e.offset) for e in rows
    )
    is_open = np.array([event.verdict == "" for event in rows], bool)
    return events[is_open & ~events.meet(events[~is_open])]


def restricted(reference: Reference, kept: np.ndarray) -> Reference:
    """The reference for the clips where the mask `kept` is true."""
    events = reference.events[kept[reference.events.clip]]
    events.clip[:] = (np.cumsum(kept) - 1)[events.clip]
    clips = [clip for clip, keep in zip(reference.clips, kept, strict=True) if keep]
    durations = None if reference.durations is None else reference.durations[kept]
    return Reference(clips, reference.classes, events, durations)
