"""All the figures for one system's output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sedmeta.core.events import Reference, SystemOutput
from sedmeta.metrics.event_f1 import EventCounts, count_events
from sedmeta.metrics.psds import SCENARIOS, PSDSResult, psds

Scorer = Literal["sedmeta", "sed_scores_eval", "psds_eval"]


@dataclass(frozen=True)
class DetectionScores:
    """`psds` is empty where the clips' durations are not known."""

    classes: list[str]
    counts: EventCounts
    psds: dict[str, PSDSResult]

    def summary(self) -> dict[str, float]:
        """The overall figures, by name."""
        return {"event_f1": self.counts.macro_f1} | {k: v.value for k, v in self.psds.items()}

    def per_class(self) -> list[list]:
        """A table with its header. A class without reference events has no figures."""
        rows: list[list] = [["class", "events", "detected", "correct", "event_f1", *self.psds]]
        correct, detected, actual = (counts.tolist() for counts in self.counts)
        for label, (name, f1) in enumerate(zip(self.classes, self.counts.f1.tolist(), strict=True)):
            figures: list[float | None] = [None] * (1 + len(self.psds))
            if actual[label]:
                figures = [f1, *(result.per_class[label].area for result in self.psds.values())]
            rows.append([name, actual[label], detected[label], correct[label], *figures])
        return rows

    def roc(self) -> list[list]:
        """A table of each scenario's PSD-ROC, at every whole number of false positives an hour."""
        efpr = np.arange(101.0)
        rates = (result.roc.at(efpr) for result in self.psds.values())
        return [["efpr", *self.psds], *np.column_stack([efpr, *rates]).tolist()]


def score_output(
    output: SystemOutput, reference: Reference, scorer: Scorer = "sedmeta"
) -> DetectionScores:
    """Event F1 and, where the reference has durations, PSDS1 and PSDS2."""
    if scorer != "sedmeta":
        from sedmeta.metrics.official import official_scores

        return DetectionScores(reference.classes, *official_scores(output, reference, scorer))
    counts = count_events(output.events, reference.events, len(reference.classes))
    if reference.durations is None:
        return DetectionScores(reference.classes, counts, {})
    results = psds(output, reference, list(SCENARIOS.values()))
    return DetectionScores(reference.classes, counts, dict(zip(SCENARIOS, results, strict=True)))
