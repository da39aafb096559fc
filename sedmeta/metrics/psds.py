"""The polyphonic sound detection score (Bilen et al., 2020), exact over all thresholds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sedmeta.core.events import Reference, SystemOutput
from sedmeta.metrics.psds_changes import Changes, Scenario, changes_by_class
from sedmeta.metrics.resampling import each_once, in_chunks, tally

__all__ = ["SCENARIOS", "Curve", "PSDSResult", "Scenario", "psds", "resampled_psds"]

SCENARIOS = {"psds1": Scenario(0.7, 0.7), "psds2": Scenario(0.1, 0.1, alpha_ct=0.5)}


class Curve(NamedTuple):
    """A staircase: `tpr[i]` holds from `efpr[i]` on. The last point is at the scenario's limit."""

    efpr: np.ndarray
    tpr: np.ndarray

    @property
    def area(self) -> float:
        """The mean true positive rate up to the limit, from 0 to 1."""
        return float(np.diff(self.efpr) @ self.tpr[:-1] / self.efpr[-1])

    def at(self, efpr: np.ndarray) -> np.ndarray:
        """The true positive rate at each rate of false positives."""
        return self.tpr[np.searchsorted(self.efpr, efpr, "right") - 1]


class PSDSResult(NamedTuple):
    """`per_class` holds the classes that have reference events, by index."""

    roc: Curve
    per_class: dict[int, Curve]

    @property
    def value(self) -> float:
        """The score: the area under the PSD-ROC."""
        return self.roc.area


def psds(
    output: SystemOutput, reference: Reference, scenarios: Sequence[Scenario]
) -> list[PSDSResult]:
    """The result of each scenario. The reference must have durations."""
    assert reference.durations is not None
    weights = each_once(len(reference.durations))
    rates, curves = _Rates(reference), [dict[int, Curve]() for _ in scenarios]
    rates.weigh(weights)
    for label, own in changes_by_class(output, reference, scenarios, weights):
        for per_class, changes, scenario in zip(curves, own, scenarios, strict=True):
            efpr, tpr = (points[:, 0] for points in rates.points(label, changes, scenario))
            usable = efpr < scenario.max_efpr
            per_class[label] = _staircase(efpr[usable], tpr[usable], scenario.max_efpr)
    return [PSDSResult(_across_classes(c, s), c) for c, s in zip(curves, scenarios, strict=True)]


def resampled_psds(
    output: SystemOutput, reference: Reference, scenarios: Sequence[Scenario], weights: np.ndarray
) -> np.ndarray:
    """`(scenarios, resamples)` for `weights` `(clips, resamples)`; NaN for one without events."""
    changes = dict(changes_by_class(output, reference, scenarios, weights))
    rows = sum(own[0].hits.shape[0] for own in changes.values())
    rates, areas = _Rates(reference), []
    for chunk in in_chunks(weights, rows):
        rates.weigh(chunk)
        for number, scenario in enumerate(scenarios):
            points = (rates.points(label, own[number], scenario) for label, own in changes.items())
            areas.append(_areas(points, np.count_nonzero(rates.events, axis=0), scenario))
    return np.array([np.concatenate(areas[n :: len(scenarios)]) for n in range(len(scenarios))])


class _Rates:
    """Turns counts into rates. A class is judged on the clips that are labelled for it."""

    def __init__(self, reference: Reference) -> None:
        assert reference.durations is not None
        truth, self.reference, self.hours = reference.events, reference, reference.durations / 3600
        shape = int(truth.label.max(initial=0)) + 1, len(self.hours)
        self.counts = tally(truth.label, truth.clip, shape)
        self.event_hours = tally(truth.label, truth.clip, shape, truth.length / 3600)

    def weigh(self, weights: np.ndarray) -> None:
        """Take the resamples `(clips, resamples)` that `points` is for."""
        self.weights, self.events = weights, self.counts @ weights
        self._costs: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def _costs_of(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """Of a false positive `(resamples,)`, and of cross-triggers `(classes, resamples)`."""
        labelled = self.reference.labels(label)
        if (key := labelled.tobytes()) not in self._costs:
            weights = self.weights * labelled[:, None]
            hours, event_hours = self.hours @ weights, self.event_hours @ weights
            # A class's cross-trigger rate is the mean over the other classes.
            others = np.maximum(1, np.count_nonzero(event_hours, axis=0) - 1)
            self._costs[key] = (
                1 / np.where(hours, hours, np.inf),
                1 / np.where(event_hours, event_hours, np.inf) / others,
            )
        return self._costs[key]

    def points(
        self, label: int, changes: Changes, scenario: Scenario
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each `(points, resamples)`: the lowest efpr while the hits stay the same, and the tpr."""
        (false_cost, class_cost), (clip, other) = self._costs_of(label), changes.places
        added = (changes.false @ self.weights) * false_cost
        if len(clip):
            added += changes.crossed @ (scenario.alpha_ct * self.weights[clip] * class_cost[other])
        starts = np.flatnonzero(np.diff(changes.hits.indptr))
        efpr = np.minimum.reduceat(added.cumsum(0), starts).clip(0)
        hits = (changes.hits @ self.weights)[starts].cumsum(0)
        return efpr, hits / np.maximum(self.events[label], 1)


def _areas(
    by_class: Iterator[tuple[np.ndarray, np.ndarray]], classes: np.ndarray, scenario: Scenario
) -> np.ndarray:
    """`_staircase`, `_across_classes` and `area` for many resamples at once: `(resamples,)`."""
    limit, steps = scenario.max_efpr, [np.zeros((3, len(classes), 1))]
    for efpr, tpr in by_class:
        efpr, tpr = _within(limit, np.stack([efpr.T, tpr.T]))
        best = np.maximum.accumulate(tpr, axis=1)
        rises, squares = np.diff([best, best**2], prepend=0)
        steps.append(np.stack([np.where(rises, efpr, limit), rises, squares]))
    merged = _within(limit, np.concatenate(steps, axis=2))
    mean, square = merged[1:].cumsum(2) / np.where(classes, classes, np.nan)[:, None]
    heights = (mean - scenario.alpha_st * np.sqrt((square - mean**2).clip(0))).clip(0)
    return (np.diff(merged[0].clip(max=limit), append=limit) * heights).sum(1) / limit


def _within(limit: float, points: np.ndarray) -> np.ndarray:
    """`(values, resamples, points)` by the first value, as far as any resample is below `limit`."""
    order = np.argsort(points[0], kind="stable")[:, : (points[0] < limit).sum(1).max()]
    flat = order + points.shape[2] * np.arange(len(order))[:, None]
    return points.reshape(len(points), -1).take(flat, axis=1)


def _staircase(efpr: np.ndarray, tpr: np.ndarray, limit: float) -> Curve:
    """The best true positive rate within each budget of false positives."""
    order = np.lexsort((-tpr, efpr))
    best = np.maximum.accumulate(np.r_[0, tpr[order]])
    rises = np.r_[True, np.diff(best) > 0]
    return Curve(np.r_[np.r_[0, efpr[order]][rises], limit], np.r_[best[rises], best[-1]])


def _across_classes(per_class: dict[int, Curve], scenario: Scenario) -> Curve:
    efpr = np.unique(
        np.concatenate([[0, scenario.max_efpr], *(c.efpr for c in per_class.values())])
    )
    count = max(1, len(per_class))
    mean = sum((curve.at(efpr) for curve in per_class.values()), np.zeros_like(efpr)) / count
    variance = sum((curve.at(efpr) - mean) ** 2 for curve in per_class.values()) / count
    return Curve(efpr, np.maximum(mean - scenario.alpha_st * np.sqrt(variance), 0))
