"""`sedmeta score` for the tables of DCASE Task 5."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sedmeta.core.errors import require, some_of
from sedmeta.metrics import task5
from sedmeta.tables.events import Annotation, read_event_table
from sedmeta.tables.names import ClipIndex
from sedmeta.tables.references import count_note
from sedmeta.tables.system_outputs import find_tables

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task5Scores:
    counts: dict[str, np.ndarray]  # each subset's correct, false and missed events

    def summary(self) -> dict[str, float]:
        return {
            "f_measure": task5.across_subsets(
                [task5.f_measure(own) for own in self.counts.values()]
            )
        }

    def per_class(self) -> list[list]:
        """A table of the subsets, with its header."""
        rows = (
            [
                name,
                int(correct + missed),
                int(correct + false),
                int(correct),
                task5.f_measure(self.counts[name]),
            ]
            for name, (correct, false, missed) in self.counts.items()
        )
        return [["subset", "events", "detected", "correct", "f_measure"], *rows]


def _tables(source: Path) -> list[Path]:
    return find_tables(source) if source.is_dir() else [source]


def _times(events: list[Annotation], status: str) -> np.ndarray:
    return np.array([(e.onset, e.offset) for e in events if e.status == status]).reshape(-1, 2)


def score_task5(predictions: Path, truth: Path) -> Task5Scores:
    """Either may be a table or a folder of tables. A truth table's folder is its subset."""
    actual: dict[str, list[Annotation]] = {}
    for path in _tables(truth):
        table = read_event_table(path)
        require(
            table.format == "task5",
            f"{path} is not a Task 5 table, and only those come in folders.",
        )
        require(
            len(table.labels) < 2, f"{path} marks several classes, and Task 5's rule scores one."
        )
        for event in table.events:
            actual.setdefault(f"{path.absolute().parent.name}/{event.file}", []).append(event)
    require(actual, f"{truth} has no events.")
    index, unknown = ClipIndex(actual), set()
    found: list[list[Annotation]] = [[] for _ in actual]
    for path in _tables(predictions):
        table = read_event_table(path)
        places = {file: index.find(file) if file or len(actual) > 1 else 0 for file in table.files}
        unknown |= {file for file, place in places.items() if place is None}
        for event in table.events:
            if (place := places[event.file]) is not None:
                found[place].append(event)
    require(
        any(found) or not unknown,
        f"{predictions} has none of the truth's recordings ({some_of(actual, 3)}).",
    )
    silent = sum(not own for own in found)
    count_note(
        log.info,
        predictions,
        {"recordings are not in the truth": len(unknown), "recordings have no predictions": silent},
    )
    counts: dict[str, np.ndarray] = {}
    for (name, events), own in zip(actual.items(), found, strict=True):
        require(len(_times(events, "POS")), f"The truth has no POS event for {name}.")
        recording = task5.count_recording(
            _times(own, "POS"), _times(events, "POS"), _times(events, "UNK")
        )
        subset = name.partition("/")[0]
        counts[subset] = recording + counts.get(subset, 0)
    return Task5Scores(counts)
