"""`sedmeta score` for the tables of DCASE Task 5."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sedmeta.core.errors import require, some_of
from sedmeta.metrics import task5
from sedmeta.metrics.assessment import can_resample
from sedmeta.metrics.resampling import draw_weights
from sedmeta.metrics.uncertain import UncertainScores
from sedmeta.tables import times
from sedmeta.tables.annotations import Annotation, EventTable, count_note, tell
from sedmeta.tables.events import read_event_table
from sedmeta.tables.names import ClipIndex, distinct_labels
from sedmeta.tables.per_recording import find_tables, placed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task5Scores(UncertainScores):
    """The figures of DCASE Task 5's rule."""

    counts: dict[str, np.ndarray]  # each subset's correct, false and missed events

    def summary(self) -> dict[str, float]:
        """The harmonic mean of the subsets' F-measures, by name."""
        measures = [task5.f_measure(own) for own in self.counts.values()]
        return {"f_measure": float(task5.across_subsets(measures))}

    def per_class(self) -> list[list]:
        """A table of the subsets, with its header."""
        rows = (
            [
                name,
                int(correct + missed),
                int(correct + false),
                int(correct),
                float(task5.f_measure(self.counts[name])),
            ]
            for name, (correct, false, missed) in self.counts.items()
        )
        return [["subset", "events", "detected", "correct", "f_measure"], *rows]


def _times(events: list[Annotation], status: str) -> np.ndarray:
    return np.array([(e.onset, e.offset) for e in events if e.status == status]).reshape(-1, 2)


def score_task5(
    predictions: Path,
    truth: Sequence[EventTable],
    threshold: float | None,
    resamples: int,
    seed: int,
) -> Task5Scores:
    """`predictions` is a table or a folder of tables. A truth table's folder is its subset."""
    actual: dict[str, list[Annotation]] = {}
    for table in truth:
        path, subset = table.path, table.path.absolute().parent.name
        require(table.format == "task5", f"{path} is not a Task 5 table, and others beside it are.")
        require(
            len(table.labels) < 2, f"{path} marks several classes, and Task 5's rule scores one."
        )
        tell(log.info, path, table.remarks)
        times.require_seconds(table)
        for event in table.events:
            name = event.file.rpartition(f"{subset}/")[2]
            actual.setdefault(f"{subset}/{name}", []).append(event)
    require(actual, "The truth has no events.")
    index, unknown = ClipIndex(actual), set[str]()
    found: list[list[Annotation]] = [[] for _ in actual]
    for path in find_tables(predictions) if predictions.is_dir() else [predictions]:
        table = placed(read_event_table(path), index, log.info)
        tell(log.info, path, table.remarks)
        times.require_seconds(table)
        places = index.find_all(table.files, path, log.info)
        unknown |= {file for file, place in places.items() if place is None}
        for event in table.events:
            is_sure = threshold is None or event.confidence is None or event.confidence >= threshold
            if is_sure and (place := places[event.file]) is not None:
                found[place].append(event)
    require(
        any(found) or not unknown,
        f"{predictions} has none of the truth's recordings ({some_of(actual, 3)}).",
    )
    silent = sum(not own for own in found)
    left_out = sum(event.status != "POS" for own in found for event in own)
    handled = {
        "recordings are not in the truth": len(unknown),
        "recordings have no predictions": silent,
        "rows that are wrong, unreviewed, NEG or UNK are left out": left_out,
    }
    count_note(log.info, predictions, handled)
    subsets: dict[str, dict[str, np.ndarray]] = {}
    for (name, events), own in zip(actual.items(), found, strict=True):
        require(len(_times(events, "POS")), f"The truth has no POS event for {name}.")
        labels = distinct_labels(event.label for event in own)
        require(
            len(labels) < 2,
            f"{predictions} has {some_of(labels)} in {name}, and Task 5's rule scores one class.",
        )
        recording = task5.count_recording(
            _times(own, "POS"), _times(events, "POS"), _times(events, "UNK")
        )
        subsets.setdefault(name.partition("/")[0], {})[name] = recording
    counts = {subset: np.sum(list(own.values()), 0) for subset, own in subsets.items()}
    if not can_resample(min(map(len, subsets.values())), resamples):
        return Task5Scores(counts)
    measures = [
        task5.f_measure(
            np.array(list(own.values())).T @ draw_weights(list(own), resamples, seed, name)
        )
        for name, own in subsets.items()
    ]
    return Task5Scores(counts, replicates={"f_measure": task5.across_subsets(measures)})
