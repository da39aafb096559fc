"""Finished runs, grouped for comparison, and the statistics over their seeds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from sedmeta.metrics.resampling import interval
from sedmeta.studies.reports.resamples import Resamples

SEEDS_FOR_A_CLAIM = 3


class Run(NamedTuple):
    """The folder of one test's outputs, its metrics, and the values logged at each step."""

    folder: Path
    metrics: dict[str, float]
    history: dict[int, dict[str, float]]
    resamples: Resamples | None = None


@dataclass
class System:
    """Runs that differ only in their seed."""

    name: str
    preset: str
    setting: dict[str, Any]
    runs: dict[int, Run] = field(default_factory=dict)

    @property
    def first(self) -> Run:
        """The run with the lowest seed."""
        return self.runs[min(self.runs)]


@dataclass
class Comparison:
    """Systems tested on one corpus. The first is the baseline."""

    title: str
    corpus: str
    systems: list[System]

    @property
    def is_detection(self) -> bool:
        """Whether the systems are detectors, and not few-shot classifiers."""
        return "event_f1" in self.systems[0].first.metrics

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that the tables show."""
        if not self.is_detection:
            return ["acc", "acc_transductive", "map"]
        runs = [run for system in self.systems for run in system.runs.values()]
        names = ["event_f1", "psds1", "psds2", "segment_f1", "mpauc"]
        return [name for name in names if all(name in run.metrics for run in runs)]

    @property
    def headline(self) -> str:
        """The metric by which systems are compared with the baseline."""
        return "psds1" if self.is_detection else "acc"


class Estimate(NamedTuple):
    """A mean over seeds, with its uncertainty."""

    mean: float
    interval: float | None  # half the width of its 95% interval
    seeds: int
    over_clips: tuple[float, float] | None = None  # the mean's 95% bootstrap interval

    @property
    def verdict(self) -> str:
        """Whether a difference is better, worse or unclear, or has too few seeds to tell."""
        if self.seeds < SEEDS_FOR_A_CLAIM or self.interval is None:
            return "too few seeds"
        if abs(self.mean) <= self.interval or (self.over_clips and np.prod(self.over_clips) <= 0):
            return "unclear"
        return "better" if self.mean > 0 else "worse"


def _over_seeds(values: list[float]) -> Estimate:
    seeds, mean = len(values), float(np.mean(values))
    if seeds == 1:
        return Estimate(mean, None, seeds)
    standard_error = np.std(values, ddof=1) / np.sqrt(seeds)
    return Estimate(mean, float(stdtrit(seeds - 1, 0.975) * standard_error), seeds)


def _over_clips(runs: list[Run], signs: list[int], metric: str) -> tuple[float, float] | None:
    """Of the sum of the runs' figures with these `signs`, as a mean over seeds."""
    resamples = [run.resamples for run in runs if run.resamples]
    if len(resamples) < len(runs) or not all(own.pairs_with(resamples[0]) for own in resamples):
        return None
    return interval(np.dot(signs, [own.figures[metric] for own in resamples]) / signs.count(1))


def estimate(system: System, metric: str) -> Estimate:
    """Student's interval over the seeds; for one seed, that over its tasks, if it has one."""
    runs = list(system.runs.values())
    result = _over_seeds([run.metrics[metric] for run in runs])
    result = result._replace(over_clips=_over_clips(runs, [1] * len(runs), metric))
    return (
        result
        if result.seeds > 1
        else result._replace(interval=system.first.metrics.get(f"{metric}_ci95"))
    )


def paired_difference(system: System, baseline: System, metric: str) -> Estimate | None:
    """Over the seeds that both have. A seed fixes the order of the data, so the runs pair up."""
    seeds = sorted(set(system.runs) & set(baseline.runs))
    differences = [
        system.runs[seed].metrics[metric] - baseline.runs[seed].metrics[metric] for seed in seeds
    ]
    if not seeds:
        return None
    runs = [own.runs[seed] for seed in seeds for own in (system, baseline)]
    over_clips = _over_clips(runs, [1, -1] * len(seeds), metric)
    return _over_seeds(differences)._replace(over_clips=over_clips)
