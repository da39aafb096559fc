"""`sedmeta score`: any system's output on disk, against a table of the truth."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from sedmeta.core.errors import require, require_at_least, some_of
from sedmeta.core.events import Reference, SystemOutput
from sedmeta.corpora.detection.labelled_classes import read_labelled_classes
from sedmeta.metrics.assessment import assess
from sedmeta.metrics.event_f1 import Collars, Overlap, Rule
from sedmeta.metrics.resampling import RESAMPLES, require_valid_resamples
from sedmeta.metrics.scoring import DetectionScores, Scorer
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
    collar: float | None = None,
    iou: float | None = None,
    against: str | Path | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> DetectionScores | Task5Scores:
    """Event F1 and, given `durations`, PSDS and segments' figures. For Task 5, its F-measure.

    Args:
        predictions: An event table; a folder of them, by recording or by threshold; a tar archive
            of tables by threshold; or a folder of frame scores.
        truth: An event table, a folder with one for each recording, or Task 5's folder of subsets.
        durations: A table of each clip's filename and duration.
        threshold: For F1. By default all of a table's events count, and otherwise it is 0.5.
        scorer: Which code computes the figures.
        only_scored: Leave out the clips that have no frame scores, which otherwise count as missed.
        collar: For event F1, the seconds by which an end may be out. By default 0.2.
        iou: Match events whose intersection over union is above this, in place of collars.
        against: Another system's predictions, to take paired differences from.
        resamples: Of the clips, for the intervals. 0 gives none.
        seed: Fixes the resamples.
    """
    systems = [Path(own).expanduser() for own in (predictions, against) if own is not None]
    truth, rule = Path(truth).expanduser(), _rule(collar, iou)
    durations = None if durations is None else Path(durations).expanduser()
    require(threshold is None or np.isfinite(threshold), "The threshold must be a finite number.")
    require_valid_resamples(resamples)
    require_at_least(0, seed=seed)
    tables = per_recording.read_tables(truth, log.info)
    scores: list[DetectionScores | Task5Scores]
    if any(table.format == "task5" for table in tables):
        given: dict[str, object] = {"--durations": durations, "--only_scored": only_scored}
        given |= {"--scorer": scorer != "sedmeta", "--collar": collar, "--iou": iou is not None}
        if unused := [name for name, value in given.items() if value]:
            log.info(f"Task 5's rule has no use for {some_of(unused)}.")
        scores = [score_task5(own, tables, threshold, resamples, seed) for own in systems]
    else:
        cases = [_read(own, truth, tables, durations, threshold, only_scored) for own in systems]
        unshared = set(cases[0][1].clips) ^ set(cases[-1][1].clips)
        require(not unshared, f"Only one system is scored on {some_of(sorted(unshared))}.")
        scores = [assess(*case, scorer, rule, resamples, seed) for case in cases]
    return scores[0] if against is None else scores[0].against(scores[1])


def _rule(collar: float | None, iou: float | None) -> Rule | None:
    require(collar is None or iou is None, "Choose --collar or --iou, not both.")
    if iou is not None:
        require(0 <= iou < 1, f"iou must be at least 0 and below 1, not {iou}.")
        return Overlap(iou)
    require(collar is None or 0 < collar < np.inf, f"collar must be above 0 s, not {collar}.")
    return None if collar is None else Collars(collar, collar)


def _read(
    predictions: Path,
    truth: Path,
    tables: list[EventTable],
    durations: Path | None,
    threshold: float | None,
    only_scored: bool,
) -> tuple[SystemOutput, Reference]:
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
    marked = zip(reference.events.clip, reference.events.label, strict=True)
    labelled = read_labelled_classes(truth, reference.clips, reference.classes, marked, log.info)
    return output, replace(reference, labelled=labelled)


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
