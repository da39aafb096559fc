"""Any detector's output on disk: event tables, or a folder of frame scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sedmeta.core.errors import SedmetaError, require, some_of, suggestion
from sedmeta.core.events import Events, FrameScores, Reference
from sedmeta.tables.annotations import Annotation, EventTable, Note, count_note
from sedmeta.tables.events import read_event_table
from sedmeta.tables.formats.frame_scores import read_score_table, write_score_table
from sedmeta.tables.names import ClipIndex, clip_id, label_indices, label_key
from sedmeta.tables.per_recording import find_tables, placed
from sedmeta.tables.references import as_events, restricted


def read_detections(
    path: Path, reference: Reference, note: Note, known_only: bool = False
) -> Events:
    """A table's events in the reference's clips, merged.

    With `known_only`, a label that the reference does not spell just so is left out unremarked.
    """
    table = read_event_table(path)
    if known_only:
        table = replace(table, events=[e for e in table.events if e.label in reference.classes])
    return as_detections(table, reference, note).merged()


def as_detections(table: EventTable, reference: Reference, note: Note) -> Events:
    """A table's events in the reference's clips and classes. They may overlap."""
    clips = ClipIndex(reference.clips)
    table = placed(table, clips, note)
    found = clips.find_all(table.files, table.path, note)
    unknown = [file for file, clip in found.items() if clip is None and file]
    require(
        not unknown or len(unknown) < len(found),
        f"{table.path} has none of the truth's clips ({some_of(reference.clips, 3)}). "
        f"It names {some_of(unknown, 3)}.",
    )
    if unknown:
        left_out = sum(found[event.file] is None for event in table.events)
        note(
            f"{table.path}: {len(unknown)} clips are not in the truth, so their {left_out} "
            f"detections are not judged ({some_of(unknown, 3)}). If those clips have no events, "
            "list them in the truth or the durations."
        )
    table = _in_classes(table, reference.classes, note)
    events = as_events(table, found, reference.classes, note, reference.durations, is_truth=False)
    if reference.unreviewed is None:
        return events
    is_open = events.meet(reference.unreviewed) & ~events.meet(reference.events)
    what = "detections lie on rows of the truth that are not reviewed, and are not judged"
    count_note(note, table.path, {what: int(is_open.sum())})
    return events[~is_open]


def _in_classes(table: EventTable, classes: list[str], note: Note) -> EventTable:
    """With the labels as the truth has them, and without those that it lacks."""
    labels, known = table.labels, set(map(label_key, classes))
    if len(labels) == len(classes) == 1 and bool(labels[0]) != bool(classes[0]):
        note(f"{table.path}: one table has no labels, so all events are {labels[0] or classes[0]}.")
        return replace(table, events=[e._replace(label=classes[0]) for e in table.events])
    require(
        classes[0] or not any(labels),
        f"The truth has no labels, and {table.path} has several ({some_of(labels)}).",
    )
    names = {}
    for label in labels:
        own = [label, *table.synonyms.get(label, [])]
        names[label] = next((n for n in own if label_key(n) in known or not label), None)
    if all(label == name for label, name in names.items()):
        return table
    if foreign := [label for label, name in names.items() if name is None]:
        note(
            f"{table.path}: {len(foreign)} classes have no events in the truth, and so no figures "
            f"({some_of(foreign)}).{suggestion(foreign[0], classes)}"
        )
    renamed = ((event, names[event.label]) for event in table.events)
    return replace(table, events=[e._replace(label=n) for e, n in renamed if n is not None])


def read_frame_scores(
    folder: Path, reference: Reference, note: Note, only_scored: bool = False
) -> tuple[FrameScores, Reference]:
    """The scores in a table per clip, and the reference to judge them by.

    A clip without a table has its events missed, and adds no time that is free of false alarms.
    With `only_scored`, it leaves the reference instead.
    """
    tables = _tables_by_clip(folder, reference, note, only_scored)
    has_table = np.isin(np.arange(len(reference.clips)), list(tables))
    classes, extra, short = list(map(label_key, reference.classes)), set(), 0
    times, scores = [], []
    for clip in sorted(tables) if only_scored else range(len(reference.clips)):
        if clip not in tables:
            times.append(np.array([[0, 1e-3]]))
            scores.append(np.full((1, len(classes)), -np.inf))
            continue
        labels, values = read_score_table(tables[clip])
        column = {label_key(label): index for index, label in enumerate(labels, 2)}
        if absent := [name for name in reference.classes if label_key(name) not in column]:
            # An unknown heading, if there is one, is the likelier cause.
            label_indices(labels, reference.classes, tables[clip])
            raise SedmetaError(f"{tables[clip]} has no column for {some_of(absent)}.")
        if reference.durations is not None:
            end, seconds = values[-1, 1], reference.durations[clip]
            require(
                end < max(20 * seconds, seconds + 60),
                f"{tables[clip]} runs to {end:g}, and its clip lasts {seconds:g} s. Its times must "
                "be in seconds, not milliseconds, samples or frames.",
            )
            short += end - values[0, 0] < 0.9 * seconds - 1
        extra |= column.keys() - classes
        times.append(values[:, :2].copy())
        scores.append(values[:, [column[name] for name in classes]])
    counts = {
        "classes have no reference events, and are left out": len(extra),
        "tables cover only a part of their clip, and the rest counts as undetected": short,
    }
    count_note(note, folder, counts)
    lengths = np.array([len(frames) for frames in times])
    joined = np.empty((lengths.sum(), len(classes)))
    for stop in np.cumsum(lengths)[::-1]:  # so that two whole copies never exist at once
        last = scores.pop()
        joined[stop - len(last) : stop] = last
    if only_scored:
        reference = restricted(reference, has_table)
    elif reference.durations is not None:
        reference = replace(reference, durations=reference.durations * has_table)
    onsets, offsets = np.concatenate(times).T
    return FrameScores(joined, onsets, offsets, lengths), reference


def _tables_by_clip(
    folder: Path, reference: Reference, note: Note, only_scored: bool
) -> dict[int, Path]:
    clips, paths, tables = ClipIndex(reference.clips), find_tables(folder), {}
    for path in paths:
        clip = clips.find(path.relative_to(folder).with_suffix("").as_posix())
        if clip is not None:
            require(clip not in tables, f"{folder} has two tables for {reference.clips[clip]}.")
            tables[clip] = path
    require(
        tables,
        f"No table in {folder} is named after a clip of the truth ({some_of(reference.clips, 3)}).",
    )
    lacking = [name for clip, name in enumerate(reference.clips) if clip not in tables]
    fate = "are left out" if only_scored else "count as missed; --only_scored leaves them out"
    counts = {
        f"clips of the truth have no scores ({some_of(lacking, 3)}), and {fate}": len(lacking),
        "tables are for no clip of the truth": len(paths) - len(tables),
    }
    count_note(note, folder, counts)
    return tables


def write_frame_scores(
    folder: Path, scores: FrameScores, clips: Sequence[str], classes: Sequence[str]
) -> None:
    """A table per clip. Its name keeps the clip's suffix only where two differ in no more."""
    stems = Counter(map(clip_id, clips))
    for index, clip in enumerate(clips):
        name = clip if stems[clip_id(clip)] > 1 else clip_id(clip)
        write_score_table(folder / f"{name}.tsv", scores, index, classes)


def as_annotations(
    events: Events, clips: Sequence[str], classes: Sequence[str], confidences: bool = False
) -> list[Annotation]:
    """Events with the names of their clips and classes, in order."""
    return [
        Annotation(clips[clip], on, off, classes[label], round(level, 6) if confidences else None)
        for clip, label, on, off, level in events.in_order().rows()
    ]
