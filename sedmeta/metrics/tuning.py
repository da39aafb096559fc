"""Choosing each class's median length and threshold for the best event F1."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sedmeta.algorithms.event_decoding import events_above, median_filtered
from sedmeta.contracts.events import Events, FrameScores
from sedmeta.metrics.event_f1 import count_events


def tune_decoding(
    scores: FrameScores, truth: Events, windows: Sequence[int], thresholds: Sequence[float]
) -> list[tuple[int, float]]:
    """For each class. Ties, and classes without events, go to the earliest choices."""
    chosen = []
    for label in range(scores.values.shape[1]):
        actual = truth[truth.label == label]
        values = scores.of_class(label)
        heard = np.maximum.reduceat(values, scores.starts) > min(thresholds)
        if not (len(actual) and heard.any()):
            chosen.append((windows[0], thresholds[0]))
            continue
        frames = heard[scores.clip]
        own = FrameScores(
            values[frames, None], scores.onset[frames], scores.offset[frames], scores.lengths[heard]
        )
        # Each threshold poses as a class, so that one count covers them all.
        copies = Events.joined(
            [replace(actual, label=np.full(len(actual), n)) for n in range(len(thresholds))]
        )
        f1 = []
        for window in windows:
            smooth = median_filtered(own, [window])
            found = events_above(
                replace(
                    own, values=np.broadcast_to(smooth.values, (len(own.values), len(thresholds)))
                ),
                thresholds,
            )
            found = replace(found, clip=np.flatnonzero(heard)[found.clip])
            f1.append(count_events(found, copies, len(thresholds)).f1)
        best_window, best_threshold = divmod(int(np.argmax(f1)), len(thresholds))
        chosen.append((windows[best_window], thresholds[best_threshold]))
    return chosen
