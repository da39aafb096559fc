"""All that `score` and `test` say of a system's output."""

import logging
from dataclasses import replace

import numpy as np

from sedmeta.core.errors import some_of
from sedmeta.core.events import Reference, SystemOutput
from sedmeta.metrics.event_f1 import (
    DCASE_COLLARS,
    EventCounts,
    Overlap,
    Rule,
    count_events,
    resampled_counts,
)
from sedmeta.metrics.official import official_segments
from sedmeta.metrics.psds import SCENARIOS, resampled_psds
from sedmeta.metrics.resampling import RESAMPLES, draw_weights, mean_over_classes
from sedmeta.metrics.scoring import DetectionScores, Scorer, score_output
from sedmeta.metrics.segments import segment_figures

log = logging.getLogger(__name__)

_CLIPS_FOR_AN_INTERVAL = 20


def assess(
    output: SystemOutput,
    reference: Reference,
    scorer: Scorer = "sedmeta",
    rule: Rule | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> DetectionScores:
    """The figures of `score_output`, those over segments, and their replicates.

    Without a `rule` the collars are DCASE's, with a warning where they are too wide.
    """
    scores = score_output(output, reference, scorer, rule or DCASE_COLLARS)
    if rule is None:
        _warn_of_short_events(output, reference, scores.counts)
    if reference.durations is not None:
        segments = segment_figures(output, reference)
        labels = np.flatnonzero(np.isfinite(segments.segment_f1)).tolist()
        # The tool would drop the events of a clip without scores, which has no duration.
        if scorer == "sed_scores_eval" and labels and reference.durations.all():
            segments = official_segments(output, reference, labels)
        scores = replace(scores, segments=segments._asdict())
    if not can_resample(len(reference.clips), resamples):
        return scores
    weights = draw_weights(reference.clips, resamples, seed)
    return replace(scores, replicates=replicates(output, reference, weights, rule or DCASE_COLLARS))


def can_resample(clips: int, resamples: int) -> bool:
    """Whether there are intervals. The user is told if they are lacking or rough."""
    if resamples and clips == 1:
        log.info("There are no intervals, as one recording cannot be resampled.")
    elif resamples and clips < _CLIPS_FOR_AN_INTERVAL:
        log.info(f"Intervals over only {clips} recordings are rough, and tend to be too narrow.")
    return resamples > 0 and clips > 1


def replicates(
    output: SystemOutput, reference: Reference, weights: np.ndarray, rule: Rule = DCASE_COLLARS
) -> dict[str, np.ndarray]:
    """Each overall figure `(resamples,)`, for `weights` `(clips, resamples)`."""
    found, classes = reference.judged(output.events), len(reference.classes)
    counts = resampled_counts(found, reference.events, classes, rule, weights)
    figures = {"event_f1": mean_over_classes(counts.f1)}
    if reference.durations is not None:
        areas = resampled_psds(output, reference, list(SCENARIOS.values()), weights)
        segments = segment_figures(output, reference, weights)._asdict()
        figures |= dict(zip(SCENARIOS, areas, strict=True))
        figures |= {name: mean_over_classes(own) for name, own in segments.items()}
    return figures


def _warn_of_short_events(output: SystemOutput, reference: Reference, counts: EventCounts) -> None:
    truth, collar, rule = reference.events, DCASE_COLLARS.onset, Overlap()
    classes = len(reference.classes)
    is_short = 2 * np.bincount(truth.label, truth.length < collar, classes) >= counts.actual
    if not (is_short & (counts.correct > 0)).any():
        return
    strict = count_events(reference.judged(output.events), truth, classes, rule)
    if flattered := np.flatnonzero(is_short & (strict.correct < counts.correct)).tolist():
        log.warning(
            f"The events of {some_of(reference.classes[n] or 'the truth' for n in flattered)} are "
            f"mostly shorter than the collar of {collar:g} s, so a detection counts even if it "
            f"misses its event. Event F1 is {counts.macro_f1:.3f}, and {strict.macro_f1:.3f} with "
            f"`score --iou {rule.iou:g}`. Use that, or a shorter --collar."
        )
