"""Which class a detector hears in each reference event."""

import numpy as np

from sedmeta.core.events import Events
from sedmeta.metrics.intervals import meeting_pairs


def event_confusion(detections: Events, truth: Events, classes: int) -> np.ndarray:
    """Counts `(classes, classes + 1)`.

    An event counts for its own class if that was detected during it, else for the detection that
    overlaps it longest, and else, in the last column, as missed.
    """
    actual, found = meeting_pairs(
        (truth.clip, truth.onset, truth.offset),
        (detections.clip, detections.onset, detections.offset),
    )
    overlap = np.minimum(truth.offset[actual], detections.offset[found])
    overlap -= np.maximum(truth.onset[actual], detections.onset[found])
    order = np.lexsort(
        (found, detections.onset[found], overlap, truth.label[actual] == detections.label[found])
    )
    order = order[overlap[order] > 0]
    heard = np.full(len(truth), classes)
    heard[actual[order]] = detections.label[found[order]]  # the best comes last, and stays
    counts = np.zeros((classes, classes + 1), int)
    np.add.at(counts, (truth.label, heard), 1)
    return counts
