"""The polyphonic sound detection score (Bilen et al., 2020), exact over all thresholds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sedmeta.core.events import Events, Reference, SystemOutput
from sedmeta.metrics import all_thresholds
from sedmeta.metrics.all_thresholds import Candidates
from sedmeta.metrics.intervals import meeting_pairs


class Scenario(NamedTuple):
    dtc: float  # the share of a detection that must lie on events of its class
    gtc: float  # the share of an event that such detections must cover
    cttc: float = 0.3  # the share on another class that makes a false detection a cross-trigger
    alpha_ct: float = 0.0  # the cost of cross-triggers
    alpha_st: float = 1.0  # the cost of unevenness across classes
    max_efpr: float = 100.0  # effective false positives an hour


SCENARIOS = {"psds1": Scenario(0.7, 0.7), "psds2": Scenario(0.1, 0.1, alpha_ct=0.5)}


class Curve(NamedTuple):
    """A staircase: `tpr[i]` holds from `efpr[i]` on. The last point is at the scenario's limit."""

    efpr: np.ndarray
    tpr: np.ndarray

    @property
    def area(self) -> float:
        return float(np.diff(self.efpr) @ self.tpr[:-1] / self.efpr[-1])

    def at(self, efpr: np.ndarray) -> np.ndarray:
        return self.tpr[np.searchsorted(self.efpr, efpr, "right") - 1]


class PSDSResult(NamedTuple):
    """`per_class` holds the classes that have reference events, by index."""

    roc: Curve
    per_class: dict[int, Curve]

    @property
    def value(self) -> float:
        return self.roc.area


def psds(
    output: SystemOutput, reference: Reference, scenarios: Sequence[Scenario]
) -> list[PSDSResult]:
    assert reference.durations is not None
    hours = reference.durations.sum() / 3600
    event_hours = np.bincount(reference.events.label, reference.events.length) / 3600
    # A class's cross-trigger rate is the mean over the other classes.
    others = max(1, np.count_nonzero(event_hours) - 1)
    cross_cost = 1 / np.where(event_hours, event_hours, np.inf) / others
    most_false = int(max(scenario.max_efpr for scenario in scenarios) * hours)
    curves: list[dict[int, Curve]] = [{} for _ in scenarios]
    for label, candidates, floor in _candidates_by_class(output, reference, most_false):
        overlaps = _Overlaps(candidates, reference.events, label)
        for per_class, scenario in zip(curves, scenarios, strict=True):
            per_class[label] = overlaps.curve(scenario, 1 / hours, cross_cost, floor)
    return [PSDSResult(_across_classes(c, s), c) for c, s in zip(curves, scenarios, strict=True)]


def _candidates_by_class(
    output: SystemOutput, reference: Reference, most_false: int
) -> Iterator[tuple[int, Candidates, float]]:
    """Also gives the threshold at and below which a class has too many false positives."""
    truth, scores = reference.events, output.scores
    if output.operating_points is None:
        listed = all_thresholds.from_confidences(output.events)
    else:
        listed = all_thresholds.from_operating_points(output.operating_points)
    for label in np.unique(truth.label).tolist():
        if scores is None:
            own = listed.events.label == label
            yield label, Candidates(listed.events[own], listed.absorbed_at[own]), -np.inf
            continue
        values = scores.of_class(label)
        # A clip without the class is a false positive at least once, up to its peak. That rules
        # out most frames before any detection is formed.
        peaks = np.sort(
            np.delete(np.maximum.reduceat(values, scores.starts), truth.clip[truth.label == label])
        )
        floor = peaks[-most_false - 1] if len(peaks) > most_false else -np.inf
        yield label, all_thresholds.from_frames(scores, values, label, floor), floor


class _Overlaps:
    """One class's candidate detections against all reference events."""

    def __init__(self, candidates: Candidates, truth: Events, label: int) -> None:
        self.found, self.absorbed_at = candidates
        self.truth, self.label = truth, label
        found = self.found
        self.of_found, self.of_truth = meeting_pairs(
            (found.clip, found.onset, found.offset), (truth.clip, truth.onset, truth.offset)
        )
        ends = np.minimum(found.offset[self.of_found], truth.offset[self.of_truth])
        self.seconds = ends - np.maximum(found.onset[self.of_found], truth.onset[self.of_truth])
        self.same_class = truth.label[self.of_truth] == label

    def curve(
        self, scenario: Scenario, false_cost: float, cross_cost: np.ndarray, floor: float
    ) -> Curve:
        on_class = np.bincount(self.of_found, self.seconds * self.same_class, len(self.found))
        relevant = _reaches(on_class, scenario.dtc * self.found.length)
        cost = np.where(relevant, 0.0, false_cost)
        if scenario.alpha_ct:
            cost += scenario.alpha_ct * self._cross_triggers(~relevant, scenario.cttc, cross_cost)
        hit_thresholds, hit_changes = self._hits(relevant, scenario.gtc)

        changes_at = np.r_[
            self.found.confidence[~relevant], self.absorbed_at[~relevant], hit_thresholds
        ]
        lowered, index = np.unique(-changes_at, return_inverse=True)
        false_index, hit_index = np.split(index, [len(index) - len(hit_changes)])
        efpr = np.bincount(
            false_index, np.r_[cost[~relevant], -cost[~relevant]], len(lowered)
        ).cumsum()
        hits = np.bincount(hit_index, hit_changes, len(lowered)).cumsum()
        usable = (-lowered > floor) & (efpr < scenario.max_efpr)
        tpr = hits[usable] / np.sum(self.truth.label == self.label)
        return _staircase(efpr[usable].clip(0), tpr, scenario.max_efpr)

    def _cross_triggers(self, false: np.ndarray, cttc: float, cross_cost: np.ndarray) -> np.ndarray:
        """Each candidate's cost for the other classes that it lies on."""
        pairs, classes = false[self.of_found] & ~self.same_class, len(cross_cost)
        keys = self.of_found[pairs] * classes + self.truth.label[self.of_truth[pairs]]
        keys, index = np.unique(keys, return_inverse=True)
        found, other = np.divmod(keys, classes)
        triggers = _reaches(
            np.bincount(index, self.seconds[pairs]), cttc * self.found.length[found]
        )
        return np.bincount(found, triggers * cross_cost[other], len(self.found))

    def _hits(self, relevant: np.ndarray, gtc: float) -> tuple[np.ndarray, np.ndarray]:
        """The thresholds at which an event comes to be, or stops being, covered; and +1 or -1."""
        pairs = relevant[self.of_found] & self.same_class
        found, event, seconds = (
            self.of_found[pairs],
            np.tile(self.of_truth[pairs], 2),
            self.seconds[pairs],
        )
        thresholds = np.r_[self.found.confidence[found], self.absorbed_at[found]]
        order = np.lexsort((-thresholds, event))
        # Whatever is added is later taken away, so one running sum serves all events in turn.
        covered = _reaches(
            np.r_[seconds, -seconds][order].cumsum(), gtc * self.truth.length[event[order]]
        )
        return thresholds[order], np.diff(covered.astype(int), prepend=0)


def _reaches(seconds: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """To the microsecond, so that a tie does not hang on rounding."""
    return np.round(seconds, 6) >= np.maximum(np.round(needed, 6), 1e-6)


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
