"""Telling what kind of output a system left on disk, and reading it for scoring."""

import logging
from pathlib import Path

from sedmeta.core.errors import require
from sedmeta.core.events import Events, Reference, SystemOutput
from sedmeta.core.thresholding import events_above
from sedmeta.tables import per_recording, times
from sedmeta.tables.annotations import EventTable, count_note
from sedmeta.tables.formats import frame_scores
from sedmeta.tables.names import ClipIndex, name_parts
from sedmeta.tables.operating_points import read_operating_points, threshold_in_name
from sedmeta.tables.references import merged
from sedmeta.tables.system_outputs import as_detections, read_detections, read_frame_scores

log = logging.getLogger(__name__)

_USUAL_THRESHOLD = 0.5


def read_predictions(
    source: EventTable | Path, reference: Reference, threshold: float | None, only_scored: bool
) -> tuple[SystemOutput, Reference]:
    """The output in a table, folder or archive, and the reference to judge it by."""
    level = _USUAL_THRESHOLD if threshold is None else threshold
    if isinstance(source, Path) and source.is_dir():
        from_test = (source / "detections.tsv").is_file() and (source / "scores").is_dir()
        tables = per_recording.find_tables(source)
        stems = {name_parts(clip)[-1:] for clip in reference.clips}
        named = [path for path in tables if _is_named_after(path, stems)]
        first = next(iter(named or tables), None)
        if from_test or (first and frame_scores.recognises(first, reference.classes)):
            folder = source / "scores" if from_test else source
            scores, reference = read_frame_scores(folder, reference, log.info, only_scored)
            if from_test and threshold is None:
                events = read_detections(source / "detections.tsv", reference, log.info)
            else:
                events = events_above(scores, [level] * len(reference.classes))
            return SystemOutput(events, scores), reference
        if named:
            own = per_recording.read_table_folder(source, log.info, ClipIndex(reference.clips))
            source = EventTable.joined(source, own)
    require(not only_scored, "--only_scored is for a folder of frame scores.")
    if isinstance(source, Path):
        return _tables_by_threshold(source, reference, threshold), reference
    if reference.durations is None:
        times.require_seconds(source)
    return _at(threshold, as_detections(source, reference, log.info), source.path), reference


def _is_named_after(table: Path, stems: set[tuple[str, ...]]) -> bool:
    names = per_recording.named_after(table)
    return per_recording.surely_named(table) or any(name_parts(name) in stems for name in names)


def _at(threshold: float | None, events: Events, where: Path) -> SystemOutput:
    """An event without a confidence has 1."""
    kept = events if threshold is None else events[events.confidence >= threshold]
    if threshold is not None:
        log.info(f"{where}: {len(kept)} of {len(events)} events reach the threshold for F1.")
    return SystemOutput(merged(kept.certain(), where, log.info), unmerged=events)


def _tables_by_threshold(
    source: Path, reference: Reference, threshold: float | None
) -> SystemOutput:
    points, notes = dict[Path, Events](), dict[Path, list[str]]()
    files: list[set[str]] = []
    for table in read_operating_points(source):
        points[table.path] = as_detections(
            table, reference, notes.setdefault(table.path, []).append
        )
        files += [set(table.files)] if table.events else []
    require(points, f"{source} holds no tables.")
    if len(files) > 1 and sum(map(len, files)) == len(set().union(*files)):
        log.info(f"{source}: no two tables share a recording, so they are read as one.")
        for note in (note for own in notes.values() for note in own):
            log.info(note)
        return _at(threshold, Events.joined(list(points.values())), source)
    # The DCASE baseline writes the table for F1 above the folder of those for PSDS.
    on_top = [path for path in points if path.parent == source]
    apart = on_top[0] if len(on_top) == 1 < len(points) else None
    levels = {path: threshold_in_name(path) for path in points if path != apart}
    for path, level in levels.items():
        require(
            level is not None or len(levels) == 1,
            f"{path} has no threshold in its name, and is not named after a clip of the truth.",
        )
    ordered = sorted(levels, key=lambda path: levels[path] or 0)
    wanted = _USUAL_THRESHOLD if threshold is None else threshold
    nearest = min(ordered, key=lambda path: round(abs((levels[path] or 0) - wanted), 9))
    for_f1 = apart if apart and threshold is None else nearest
    for note in notes[for_f1]:
        log.info(note)
    if len(points) == 1:
        return _at(threshold, points[for_f1], for_f1)
    count_note(log.info, source, {f"tables for PSDS; F1 is that of {for_f1.name}": len(ordered)})
    return SystemOutput(
        points[for_f1].merged(), operating_points=[points[path].merged() for path in ordered]
    )
