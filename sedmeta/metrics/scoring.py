"""One system's figures, and those that are quick enough for every validation."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from sedmeta.core.events import Reference, SystemOutput
from sedmeta.metrics.event_f1 import DCASE_COLLARS, EventCounts, Rule, count_events
from sedmeta.metrics.psds import SCENARIOS, PSDSResult, psds
from sedmeta.metrics.resampling import mean_over_classes
from sedmeta.metrics.uncertain import UncertainScores

Scorer = Literal["sedmeta", "sed_scores_eval", "psds_eval"]


@dataclass(frozen=True)
class DetectionScores(UncertainScores):
    """`psds` and `segments` are empty where the clips' durations are not known."""

    classes: list[str]
    counts: EventCounts
    psds: dict[str, PSDSResult]
    segments: dict[str, np.ndarray] = field(default_factory=dict)  # each (classes,)

    def summary(self) -> dict[str, float]:
        """The overall figures, by name."""
        means = {name: float(mean_over_classes(own)) for name, own in self.segments.items()}
        return (
            {"event_f1": self.counts.macro_f1}
            | {name: result.value for name, result in self.psds.items()}
            | {name: mean for name, mean in means.items() if np.isfinite(mean)}
        )

    def per_class(self) -> list[list]:
        """A table with its header. A class without reference events has no figures."""
        names = list(self.summary())
        rows: list[list] = [["class", "events", "detected", "correct", *names]]
        correct, detected, actual = (counts.tolist() for counts in self.counts)
        for label, (name, f1) in enumerate(zip(self.classes, self.counts.f1.tolist(), strict=True)):
            figures: list[float | None] = [None] * len(names)
            if actual[label]:
                figures = [f1, *(result.per_class[label].area for result in self.psds.values())]
                more = (self.segments[name][label] for name in names[len(figures) :])
                figures += [float(own) if np.isfinite(own) else None for own in more]
            rows.append([name, actual[label], detected[label], correct[label], *figures])
        return rows

    def roc(self) -> list[list]:
        """A table of each scenario's PSD-ROC, at every whole number of false positives an hour."""
        efpr = np.arange(101.0)
        rates = (result.roc.at(efpr) for result in self.psds.values())
        return [["efpr", *self.psds], *np.column_stack([efpr, *rates]).tolist()]


def score_output(
    output: SystemOutput,
    reference: Reference,
    scorer: Scorer = "sedmeta",
    rule: Rule = DCASE_COLLARS,
) -> DetectionScores:
    """Event F1 and, where the reference has durations, PSDS1 and PSDS2."""
    if scorer != "sedmeta":
        from sedmeta.metrics.official import official_scores

        return DetectionScores(reference.classes, *official_scores(output, reference, scorer, rule))
    counts = count_events(
        reference.judged(output.events), reference.events, len(reference.classes), rule
    )
    if reference.durations is None:
        return DetectionScores(reference.classes, counts, {})
    results = psds(output, reference, list(SCENARIOS.values()))
    return DetectionScores(reference.classes, counts, dict(zip(SCENARIOS, results, strict=True)))
