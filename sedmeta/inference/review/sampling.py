"""Which of a table's events to show, so that their verdicts tell each threshold's precision."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sedmeta.tables.annotations import Annotation
from sedmeta.tables.names import distinct_labels, label_key

_MOST_BINS = 10
_LEAST_IN_STRATUM = 3  # of the sample, on average, for each label to be sampled on its own


@dataclass(frozen=True)
class Strata:
    """Events by label and bin of confidence. Within a stratum, all are as likely to be shown."""

    labels: list[str]
    thresholds: list[float]  # each bin's least confidence; empty if the table has none
    label: np.ndarray  # (events,)
    bin: np.ndarray  # (events,)
    by_label: bool  # whether a stratum is one label's bin, or that bin of all labels

    @classmethod
    def of(cls, events: Sequence[Annotation], size: int) -> Strata:
        """For a sample of `size`. An event without a confidence has the highest."""
        labels = distinct_labels(event.label for event in events)
        index = {label_key(name): number for number, name in enumerate(labels)}
        label = np.array([index[label_key(event.label)] for event in events])
        given = [event.confidence for event in events if event.confidence is not None]
        thresholds = _round_thresholds(min(given), max(given)) if given else []
        levels = [math.inf if event.confidence is None else event.confidence for event in events]
        bins = np.searchsorted(thresholds[1:], levels, "right")
        count = len(np.unique(label * (len(thresholds) + 1) + bins))
        return cls(labels, thresholds, label, bins, count * _LEAST_IN_STRATUM <= size)

    def drawn(self, candidates: np.ndarray, size: int) -> np.ndarray:
        """Up to `size` of the events numbered in `candidates`, as many from each stratum.

        The strata take turns, so a review that stops early has seen a fair sample too.
        """
        random = np.random.default_rng(0)
        stratum = self.bin + (len(self.thresholds) + 1) * self.label * self.by_label
        shuffled = random.permutation(candidates)
        grouped = shuffled[np.argsort(stratum[shuffled], kind="stable")]
        turn = np.arange(len(grouped)) - np.searchsorted(stratum[grouped], stratum[grouped])
        return grouped[np.argsort(turn + random.random(len(turn)))][:size]


def _round_thresholds(least: float, most: float) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, from `least` or below to under `most`."""
    if most - least < 1e-9:
        return [least]
    power = math.floor(math.log10((most - least) / _MOST_BINS))
    step = next(n for n in (1, 2, 5, 10) if n * 10.0**power * _MOST_BINS >= most - least - 1e-12)
    first = math.floor(least / (step * 10.0**power) + 1e-9)
    multiples = (float(f"{n * step}e{power}") for n in itertools.count(first))
    return list(itertools.takewhile(lambda threshold: threshold < most, multiples))
