"""A tested detector's figures on resamples of its clips."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sedmeta.tables.delimited import read_table
from sedmeta.tables.formats.durations import read_durations

log = logging.getLogger(__name__)


class Resamples(NamedTuple):
    """The clips' names, and each figure `(resamples,)`."""

    clips: set[str]
    figures: dict[str, np.ndarray]

    def pairs_with(self, other: Resamples) -> bool:
        """Whether both are of the same draws, which follow from the names and the number."""
        counts = (len(own.figures["event_f1"]) for own in (self, other))
        return self.clips == other.clips and len(set(counts)) == 1


def read_resamples(outputs: Path) -> Resamples | None:
    """From the folder of a test's outputs. A few-shot test has none, and nor has one of 0.1.0."""
    path = outputs / "resamples.csv"
    if not path.is_file():
        if (outputs / "detections.tsv").is_file():
            log.info(f"{outputs} has no resamples. `sedmeta score` gives its intervals over clips.")
        return None
    table = read_table(path, {"resample": ()})
    if not table.lines:
        return None
    names = [name for name in table.columns if name != "resample"]
    figures = dict(zip(names, np.array(table.numbers(*names), float), strict=True))
    return Resamples(set(read_durations(outputs / "durations.tsv")), figures)
