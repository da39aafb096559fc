"""Choosing each class's smoothing and threshold on validation data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sedmeta.core.events import Events, FrameScores, Reference, SystemOutput
from sedmeta.core.thresholding import events_above
from sedmeta.metrics.event_f1 import count_events
from sedmeta.metrics.psds import SCENARIOS, psds
from sedmeta.postprocess.smoothing import Smoothing, smoothed


def tune_decoding(
    scores: FrameScores,
    reference: Reference,
    smoothings: Sequence[Smoothing],
    thresholds: Sequence[float],
) -> list[tuple[Smoothing, float]]:
    """For each class. Ties, and classes without events, go to the earliest choices.

    Thresholds and median lengths are chosen for event F1, and the settings of boxes for PSDS1.
    """
    chosen = []
    for label in range(scores.values.shape[1]):
        truth = reference.events[reference.events.label == label]
        truth = replace(truth, label=np.zeros_like(truth.label))
        labelled = reference.labels(label)
        values = scores.of_class(label) * labelled[scores.clip]
        own, options = replace(scores, values=values[:, None]), smoothings
        alone = replace(reference, events=truth, labelled=labelled[:, None])
        if len(truth) and smoothings[0].makes_boxes:
            options = [
                max(
                    smoothings,
                    key=lambda s: _psds1(smoothed(own, [s]), alone),
                )
            ]
        f1 = _f1_grid(own, truth, options, thresholds)
        best_option, best_threshold = divmod(int(np.argmax(f1)), len(thresholds))
        chosen.append((options[best_option], thresholds[best_threshold]))
    return chosen


def _psds1(scores: FrameScores, reference: Reference) -> float:
    return psds(SystemOutput(Events.from_rows([]), scores), reference, [SCENARIOS["psds1"]])[
        0
    ].value


def _f1_grid(
    scores: FrameScores, truth: Events, smoothings: Sequence[Smoothing], thresholds: Sequence[float]
) -> np.ndarray:
    """`(smoothings, thresholds)`, for one class."""
    heard = np.maximum.reduceat(scores.values[:, 0], scores.starts) > min(thresholds)
    if not (len(truth) and heard.any()):
        return np.zeros((len(smoothings), len(thresholds)))
    frames = heard[scores.clip]
    scores = FrameScores(
        scores.values[frames], scores.onset[frames], scores.offset[frames], scores.lengths[heard]
    )
    # Each threshold poses as a class, so that one count covers them all.
    copies = Events.joined([replace(truth, label=truth.label + n) for n in range(len(thresholds))])
    rows = []
    for smoothing in smoothings:
        values = np.broadcast_to(
            smoothed(scores, [smoothing]).values, (len(scores.values), len(thresholds))
        )
        found = events_above(replace(scores, values=values), thresholds)
        found = replace(found, clip=np.flatnonzero(heard)[found.clip])
        rows.append(count_events(found, copies, len(thresholds)).f1)
    return np.array(rows)
