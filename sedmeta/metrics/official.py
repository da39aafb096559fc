"""The same figures, computed by sed_scores_eval or psds_eval."""

import importlib
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from sedmeta.core.errors import SedmetaError, require
from sedmeta.core.events import Events, Reference, SystemOutput
from sedmeta.core.thresholding import events_above
from sedmeta.metrics import all_thresholds
from sedmeta.metrics.event_f1 import Collars, EventCounts, Rule, count_events
from sedmeta.metrics.older_pandas import as_in_pandas_2
from sedmeta.metrics.psds import SCENARIOS, Curve, PSDSResult, Scenario
from sedmeta.metrics.segments import MAX_FPR, SEGMENT_SECONDS, SegmentFigures

PSDS_EVAL_THRESHOLDS = np.arange(0.01, 1, 0.02)  # those of the DCASE baseline


def official_scores(
    output: SystemOutput, reference: Reference, scorer: str, collars: Rule
) -> tuple[EventCounts, dict[str, PSDSResult]]:
    """Clips and classes go in by number, and classes without reference events stay out."""
    require(
        reference.labelled is None, f"{scorer} cannot score clips that label only some classes."
    )
    if not isinstance(collars, Collars):
        raise SedmetaError(f"{scorer} matches events by collars, and not by --iou.")
    with warnings.catch_warnings(action="ignore"):
        try:
            tool = importlib.import_module(scorer)
        except ImportError as error:
            raise SedmetaError(
                f"--scorer {scorer} needs sedmeta's extra 'official': {error}."
            ) from error
        labels = np.unique(reference.events.label).tolist()
        counts = count_events(output.events, reference.events, len(reference.classes))
        recount = _sed_scores_eval_counts if scorer == "sed_scores_eval" else _sed_eval_counts
        counts = recount(tool, output.events, reference, labels, counts, collars)
        if reference.durations is None:
            return counts, {}
        score = _sed_scores_eval_psds if scorer == "sed_scores_eval" else _psds_eval_psds
        return counts, dict(zip(SCENARIOS, score(tool, output, reference, labels), strict=True))


def _by_clip(events: Events, reference: Reference) -> dict[str, list]:
    grouped: dict[str, list] = {str(clip): [] for clip in range(len(reference.clips))}
    for clip, label, onset, offset, confidence in events.in_order().rows():
        grouped[str(clip)].append((onset, offset, str(label), confidence))
    return grouped


def _truth(reference: Reference) -> dict[str, list]:
    return {
        clip: [e[:3] for e in events]
        for clip, events in _by_clip(reference.events, reference).items()
    }


def _score_frame(tool: Any, values: np.ndarray, edges: np.ndarray, labels: list[int]) -> Any:
    return tool.base_modules.scores.create_score_dataframe(values, edges, list(map(str, labels)))


def _events_as_scores(tool: Any, events: Events, reference: Reference, labels: list[int]) -> dict:
    """Each event's confidence, which is a rank, while it lasts, and 0 elsewhere."""
    ranked = events[np.isin(events.label, labels)]
    frames = {}
    for clip, found in _by_clip(ranked, reference).items():
        # The threshold 0 detects the whole of this span, which is too long to match any event.
        edges = np.unique([0, 1e9, *(time for event in found for time in event[:2])])
        values = np.zeros((len(edges) - 1, len(labels)))
        for onset, offset, label, rank in found:
            span = values[
                edges.searchsorted(onset) : edges.searchsorted(offset), labels.index(int(label))
            ]
            span[:] = span.clip(rank)
        frames[clip] = _score_frame(tool, values, edges, labels)
    return frames


@as_in_pandas_2()
def _sed_scores_eval_counts(
    tool: Any,
    events: Events,
    reference: Reference,
    labels: list[int],
    counts: EventCounts,
    collars: Collars,
) -> EventCounts:
    *_, statistics = tool.collar_based.fscore(
        _events_as_scores(tool, events.certain(), reference, labels),
        _truth(reference),
        threshold=0.5,
        onset_collar=collars.onset,
        offset_collar=collars.offset,
        offset_collar_rate=collars.offset_share,
    )
    for label in labels:
        own = statistics[str(label)]
        counts.correct[label], counts.detected[label] = own["tps"], own["tps"] + own["fps"]
    return counts


def _sed_eval_counts(
    _: Any,
    events: Events,
    reference: Reference,
    labels: list[int],
    counts: EventCounts,
    collars: Collars,
) -> EventCounts:
    """psds_eval has no F1 with collars; the DCASE baseline pairs it with sed_eval."""
    judge = importlib.import_module("sed_eval").sound_event.EventBasedMetrics(
        list(map(str, range(len(reference.classes)))),
        t_collar=collars.onset,
        percentage_of_length=collars.offset_share,
    )
    keys = "onset", "offset", "event_label"
    for both in zip(
        _by_clip(reference.events, reference).values(),
        _by_clip(events, reference).values(),
        strict=True,
    ):
        judge.evaluate(*([dict(zip(keys, event, strict=False)) for event in own] for own in both))
    for label in labels:
        own = judge.class_wise[str(label)]
        counts.correct[label], counts.detected[label] = own["Ntp"], own["Nsys"]
    return counts


def sed_scores_eval_inputs(
    tool: Any, output: SystemOutput, reference: Reference, labels: list[int]
) -> tuple:
    """Scores, truth and durations."""
    assert reference.durations is not None
    if (scores := output.scores) is None:
        frames = _events_as_scores(tool, all_thresholds.ranked_events(output), reference, labels)
    else:
        frames = {}
        for clip, (start, stop) in enumerate(
            zip(scores.starts, scores.starts + scores.lengths, strict=True)
        ):
            edges = np.r_[scores.onset[start:stop], scores.offset[stop - 1]]
            frames[str(clip)] = _score_frame(tool, scores.values[start:stop, labels], edges, labels)
    scored = replace(reference, events=reference.events[np.isin(reference.events.label, labels)])
    return frames, _truth(scored), dict(zip(frames, reference.durations.tolist(), strict=True))


@as_in_pandas_2()
def sed_scores_eval_psds(tool: Any, inputs: tuple, scenario: Scenario) -> tuple:
    """What sed_scores_eval returns for one scenario, from `sed_scores_eval_inputs`."""
    crosses = scenario.alpha_ct and next(iter(inputs[0].values())).shape[1] > 3
    return tool.intersection_based.psds(
        *inputs,
        dtc_threshold=scenario.dtc,
        gtc_threshold=scenario.gtc,
        cttc_threshold=scenario.cttc if crosses else None,
        alpha_ct=scenario.alpha_ct if crosses else 0.0,
        alpha_st=scenario.alpha_st,
        max_efpr=scenario.max_efpr,
    )


def _sed_scores_eval_psds(
    tool: Any, output: SystemOutput, reference: Reference, labels: list[int]
) -> list[PSDSResult]:
    inputs, results = sed_scores_eval_inputs(tool, output, reference, labels), []
    for scenario in SCENARIOS.values():
        _, _, roc, per_class = sed_scores_eval_psds(tool, inputs, scenario)
        curves = {label: _curve(scenario, *per_class[str(label)][:2]) for label in labels}
        results.append(PSDSResult(_curve(scenario, *roc), curves))
    return results


@as_in_pandas_2()
def sed_scores_eval_ranking(tool: Any, inputs: tuple) -> tuple[dict, dict]:
    """Each class's best segment-based F1 and partial AUC, from `sed_scores_eval_inputs`."""
    judge = tool.segment_based
    statistics = importlib.import_module(f"{judge.__name__}.intermediate_statistics")
    deltas = statistics.intermediate_statistics_deltas(*inputs, segment_length=SEGMENT_SECONDS)
    shared = {"deltas": deltas, "segment_length": SEGMENT_SECONDS}
    best, area = (
        judge.best_fscore(*inputs, **shared),
        judge.auroc(*inputs, max_fpr=MAX_FPR, **shared),
    )
    return best[0], area[0]


@as_in_pandas_2()
def official_segments(
    output: SystemOutput, reference: Reference, labels: list[int]
) -> SegmentFigures:
    """By sed_scores_eval, which refuses a class without a positive segment: `labels` have one."""
    figures = np.full((3, len(reference.classes)), np.nan)
    with warnings.catch_warnings(action="ignore"):
        tool = importlib.import_module("sed_scores_eval")
        inputs = sed_scores_eval_inputs(tool, output, reference, labels)
        found = _events_as_scores(tool, output.events.certain(), reference, labels)
        f1 = tool.segment_based.fscore(found, *inputs[1:], 0.5, segment_length=SEGMENT_SECONDS)[0]
        by_name = f1, *sed_scores_eval_ranking(tool, inputs)
    figures[:, labels] = [[own[str(label)] for label in labels] for own in by_name]
    return SegmentFigures(*figures)


@as_in_pandas_2()
def _psds_eval_psds(
    tool: Any, output: SystemOutput, reference: Reference, labels: list[int]
) -> list[PSDSResult]:
    import pandas as pd

    def table(events: Events) -> Any:
        events = events[np.isin(events.label, labels)]
        times = {"onset": events.onset, "offset": events.offset}
        names = [f"{label:06}" for label in events.label]  # so that they sort as numbers
        return pd.DataFrame(
            {"filename": events.clip, **times, "event_label": pd.Series(names, dtype=object)}
        )

    if output.scores is not None:
        points = [
            events_above(output.scores, [t] * len(reference.classes)) for t in PSDS_EVAL_THRESHOLDS
        ]
    elif output.operating_points is not None:
        points = output.operating_points
    else:
        listed = output.unmerged or output.events
        levels = np.unique(listed.confidence)
        levels = levels if len(levels) <= len(PSDS_EVAL_THRESHOLDS) else PSDS_EVAL_THRESHOLDS
        points = [listed[listed.confidence >= level].merged() for level in levels] or [listed]
    metadata = pd.DataFrame(
        {"filename": range(len(reference.clips)), "duration": reference.durations}
    )
    results = []
    for scenario in SCENARIOS.values():
        judge = tool.PSDSEval(
            *scenario[:3], ground_truth=table(reference.events), metadata=metadata
        )
        judge._auc = lambda *_, **__: 0.0  # it fails on NumPy 2.4, and only the curve is needed
        for events in points:
            judge.add_operating_point(table(events))
        alpha_ct = scenario.alpha_ct if len(labels) > 1 else 0.0
        roc = judge.psds(alpha_ct, scenario.alpha_st, scenario.max_efpr).plt
        per_class = judge.psd_roc_curves(alpha_ct)[2]
        curves = {
            label: _curve(scenario, tpr, per_class.xp)
            for label, tpr in zip(labels, per_class.yp, strict=True)
        }
        results.append(PSDSResult(_curve(scenario, roc.yp, roc.xp), curves))
    return results


def _curve(scenario: Scenario, tpr: np.ndarray, efpr: np.ndarray) -> Curve:
    within = efpr < scenario.max_efpr
    rates = np.r_[0, np.maximum(tpr[within], 0)]
    return Curve(np.r_[0, efpr[within], scenario.max_efpr], np.r_[rates, rates[-1]])
