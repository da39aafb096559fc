"""`sedmeta score`: any system's output on disk, against a table of the truth."""

import logging
from pathlib import Path

import numpy as np

from sedmeta.core.errors import require
from sedmeta.core.events import Reference, SystemOutput
from sedmeta.core.thresholding import events_above
from sedmeta.metrics.scoring import DetectionScores, Scorer, score_output
from sedmeta.scoring.task5 import Task5Scores, score_task5
from sedmeta.tables import system_outputs
from sedmeta.tables.events import read_event_table
from sedmeta.tables.references import count_note, read_reference

log = logging.getLogger(__name__)


def score(
    predictions: str | Path,
    truth: str | Path,
    durations: str | Path | None = None,
    *,
    threshold: float = 0.5,
    scorer: Scorer = "sedmeta",
) -> DetectionScores | Task5Scores:
    """Event F1 and, given `durations`, PSDS1 and PSDS2. For DCASE Task 5's tables, its F-measure.

    Args:
        predictions: An event table, a folder or tar archive of tables by threshold, or a folder
            of frame scores.
        truth: An event table, or for Task 5 a folder of subsets.
        durations: A table of each clip's filename and duration.
        threshold: At which frame scores are decoded for F1, or the table for F1 is picked.
        scorer: Which code computes the figures.
    """
    predictions, truth = Path(predictions).expanduser(), Path(truth).expanduser()
    durations = None if durations is None else Path(durations).expanduser()
    table = None if truth.is_dir() else read_event_table(truth)
    if table is None or table.format == "task5":
        return score_task5(predictions, truth)
    reference = read_reference(table, durations, log.info)
    output, reference = _read_output(predictions, reference, threshold)
    silent = len(reference.clips) - len(np.unique(output.events.clip))
    log.info(f"Scored {len(reference.clips)} clips, {silent} of them without detections.")
    return score_output(output, reference, scorer)


def _read_output(
    path: Path, reference: Reference, threshold: float
) -> tuple[SystemOutput, Reference]:
    if not (path.is_dir() or system_outputs.is_archive(path)):
        return SystemOutput(system_outputs.read_detections(path, reference, log.info)), reference
    if (path / "detections.tsv").is_file() and (path / "scores").is_dir():  # as `test` writes it
        scores, reference = system_outputs.read_frame_scores(path / "scores", reference, log.info)
        events = system_outputs.read_detections(
            path / "detections.tsv", reference, log.info, known_only=True
        )
        return SystemOutput(events, scores), reference
    tables = system_outputs.find_tables(path) if path.is_dir() else []
    if tables and system_outputs.is_frame_scores(tables[0]):
        scores, reference = system_outputs.read_frame_scores(path, reference, log.info)
        return SystemOutput(
            events_above(scores, [threshold] * len(reference.classes)), scores
        ), reference
    return _tables_by_threshold(path, reference, threshold), reference


def _tables_by_threshold(source: Path, reference: Reference, threshold: float) -> SystemOutput:
    points = system_outputs.read_operating_points(source, reference)
    require(points, f"{source} holds no tables.")
    # The DCASE baseline writes the table for F1 above the folder of those for PSDS.
    on_top = [path for path in points if path.parent == source]
    apart = on_top[0] if len(on_top) == 1 < len(points) else None
    levels = {path: system_outputs.threshold_in_name(path) for path in points if path != apart}
    for path, level in levels.items():
        require(level is not None or len(levels) == 1, f"{path} has no threshold in its name.")
    ordered = sorted(levels, key=lambda path: levels[path] or 0)
    for_f1 = apart or min(ordered, key=lambda path: round(abs((levels[path] or 0) - threshold), 9))
    count_note(log.info, source, {f"tables for PSDS; F1 is that of {for_f1.name}": len(ordered)})
    return SystemOutput(points[for_f1], operating_points=[points[path] for path in ordered])
