"""`sedmeta score`: any system's output on disk, against a table of the truth."""

import logging
import re
from pathlib import Path

import numpy as np

from sedmeta.core.errors import require, some_of
from sedmeta.core.events import Reference
from sedmeta.metrics.scoring import DetectionScores, Scorer, score_output
from sedmeta.scoring.predictions import read_predictions
from sedmeta.scoring.task5 import Task5Scores, score_task5
from sedmeta.tables import per_recording, times
from sedmeta.tables.annotations import EventTable
from sedmeta.tables.events import read_event_table
from sedmeta.tables.formats.durations import read_durations
from sedmeta.tables.names import ClipIndex
from sedmeta.tables.operating_points import is_archive
from sedmeta.tables.references import read_reference

log = logging.getLogger(__name__)

_NAMES_NO_RECORDING = re.compile(r"truth|\bref|label|mark|annot|\bgt\b|manual", re.IGNORECASE)


def score(
    predictions: str | Path,
    truth: str | Path,
    durations: str | Path | None = None,
    *,
    threshold: float | None = None,
    scorer: Scorer = "sedmeta",
    only_scored: bool = False,
) -> DetectionScores | Task5Scores:
    """Event F1 and, given `durations`, PSDS1 and PSDS2. For DCASE Task 5's tables, its F-measure.

    Args:
        predictions: An event table; a folder of them, by recording or by threshold; a tar archive
            of tables by threshold; or a folder of frame scores.
        truth: An event table, a folder with one for each recording, or Task 5's folder of subsets.
        durations: A table of each clip's filename and duration.
        threshold: For F1. By default all of a table's events count, and otherwise it is 0.5.
        scorer: Which code computes the figures.
        only_scored: Leave out the clips that have no frame scores, which otherwise count as missed.
    """
    predictions, truth = Path(predictions).expanduser(), Path(truth).expanduser()
    durations = None if durations is None else Path(durations).expanduser()
    require(threshold is None or np.isfinite(threshold), "The threshold must be a finite number.")
    tables = per_recording.read_tables(truth, log.info)
    if any(table.format == "task5" for table in tables):
        given = {"--durations": durations, "--only_scored": only_scored}
        given |= {"--scorer": scorer != "sedmeta"}
        if unused := [name for name, value in given.items() if value]:
            log.info(f"Task 5's rule has no use for {some_of(unused)}.")
        return score_task5(predictions, tables, threshold)
    table = EventTable.joined(truth, tables) if truth.is_dir() else tables[0]
    is_table = not (predictions.is_dir() or is_archive(predictions))
    guess = read_event_table(predictions) if is_table else None
    if durations is None:
        for own in tables:
            times.require_seconds(own)
        table = _with_recording(table, guess)
    reference = read_reference(table, durations, log.info)
    if durations is not None:
        _require_durations_in_seconds(durations, reference)
    elif guess is not None:
        times.require_one_unit(table, guess)
    output, reference = read_predictions(guess or predictions, reference, threshold, only_scored)
    silent = len(reference.clips) - len(np.unique(output.events.clip))
    log.info(f"Scored {len(reference.clips)} clips, {silent} of them without detections.")
    return score_output(output, reference, scorer)


def _with_recording(truth: EventTable, guess: EventTable | None) -> EventTable:
    """A truth without file names is of the recording that it is named after."""
    if any(truth.files) or not truth.events:
        return truth
    named = ClipIndex(filter(None, guess.files if guess else []))
    is_general = _NAMES_NO_RECORDING.search(truth.path.stem)
    if per_recording.find_named(truth.path, named) is not None or (named.names and is_general):
        return per_recording.placed(truth, named, log.info)
    per_recording.require_one_recording(truth)
    if guess is None or named.names or per_recording.names_a_recording(truth.path):
        return truth.with_files({"": per_recording.named_after(truth.path)[0]})
    return truth


def _require_durations_in_seconds(path: Path, reference: Reference) -> None:
    """Durations that are too long would hide false alarms from PSDS."""
    events, seconds = reference.events, reference.durations
    assert seconds is not None
    if len(events) > 1 and (events.offset < seconds[events.clip] / 990).all():
        require(
            read_durations(path).unit_is_stated,
            f"All events lie in the first thousandth of the durations in {path}. Are those in "
            "milliseconds or samples? Name the unit in the header: duration_ms or duration_s.",
        )
