"""The polyphonic sound detection score (Bilen et al., 2020), exact over all thresholds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sedmeta.core.events import Events, Reference, SystemOutput, grouped
from sedmeta.metrics import all_thresholds
from sedmeta.metrics.all_thresholds import Candidates
from sedmeta.metrics.intervals import Coverage, meeting_pairs


class Scenario(NamedTuple):
    """The parameters of one PSDS."""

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
    hours = reference.durations.sum() / 3600
    cross_triggers = _CrossTriggers(reference.events)
    most_false = int(max(scenario.max_efpr for scenario in scenarios) * hours)
    curves: list[dict[int, Curve]] = [{} for _ in scenarios]
    for label, candidates, floor in _candidates_by_class(output, reference, most_false):
        overlaps = _Overlaps(candidates, reference.events[reference.events.label == label])
        for per_class, scenario in zip(curves, scenarios, strict=True):
            per_class[label] = overlaps.curve(scenario, 1 / hours, cross_triggers, floor)
    return [PSDSResult(_across_classes(c, s), c) for c, s in zip(curves, scenarios, strict=True)]


def _candidates_by_class(
    output: SystemOutput, reference: Reference, most_false: int
) -> Iterator[tuple[int, Candidates, float]]:
    """Also gives the threshold at and below which a class has too many false positives."""
    truth, scores = reference.events, output.scores
    points = output.operating_points
    listed = None if points is None else all_thresholds.from_operating_points(points)
    events = output.unmerged or output.events
    for label in np.unique(truth.label).tolist():
        if scores is not None:
            values = scores.of_class(label)
            # A clip without the class is a false positive at least once, up to its peak. That
            # rules out most frames before any detection is formed.
            peaks = np.maximum.reduceat(values, scores.starts)
            peaks = np.sort(np.delete(peaks, truth.clip[truth.label == label]))
            floor = peaks[-most_false - 1] if len(peaks) > most_false else -np.inf
            yield label, all_thresholds.from_frames(scores, values, label, floor), floor
        elif listed is not None:
            own = listed.events.label == label
            yield label, Candidates(listed.events[own], listed.absorbed_at[own]), -np.inf
        else:
            yield label, all_thresholds.from_confidences(events[events.label == label]), -np.inf


class _CrossTriggers:
    """What false detections cost for the other classes that they lie on."""

    def __init__(self, truth: Events) -> None:
        event_hours = np.bincount(truth.label, truth.length) / 3600
        # A class's cross-trigger rate is the mean over the other classes.
        others = max(1, np.count_nonzero(event_hours) - 1)
        self.class_cost = 1 / np.where(event_hours, event_hours, np.inf) / others
        self.classes, self.truth = len(event_hours), truth.in_order()
        self.starts = grouped(self.truth.clip, self.truth.onset)
        self.coverage = Coverage(
            (truth.clip * self.classes + truth.label, truth.onset, truth.offset)
        )
        self.extents = truth.merged(gap=float(truth.offset.max(initial=0)))

    def costs(self, false: Events, cttc: float) -> np.ndarray:
        found, other = self._classes_under(false)
        spans = false.clip[found] * self.classes + other, false.onset[found], false.offset[found]
        seconds = self.coverage.seconds(spans, *self.coverage.under(spans))
        triggers = _reaches(seconds, cttc * false.length[found]) & (other != false.label[found])
        return np.bincount(found, triggers * self.class_cost[other], len(false))

    def _classes_under(self, false: Events) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a detection and a class that it may lie on.

        One that spans more events than there are classes is paired with the clip's classes instead.
        """
        first, last = (
            np.searchsorted(self.starts, grouped(false.clip, times))
            for times in (false.onset, false.offset)
        )
        is_long, keys = last - first > self.classes, []
        for mask, truth in ((~is_long, self.truth), (is_long, self.extents)):
            own = np.flatnonzero(mask)
            if len(own):
                of_own, of_truth = meeting_pairs(
                    (false.clip[own], false.onset[own], false.offset[own]),
                    (truth.clip, truth.onset, truth.offset),
                )
                keys.append(own[of_own] * self.classes + truth.label[of_truth])
        pairs = np.sort(np.concatenate([np.zeros(0, int), *keys]))
        return np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], self.classes)


class _Overlaps:
    """One class's candidate detections against its reference events."""

    def __init__(self, candidates: Candidates, truth: Events) -> None:
        self.found, self.absorbed_at = candidates
        self.truth = Coverage((truth.clip, truth.onset, truth.offset))
        spans = self.found.clip, self.found.onset, self.found.offset
        self.first, self.last = self.truth.under(spans)
        self.on_class = self.truth.seconds(spans, self.first, self.last)

    def curve(
        self, scenario: Scenario, false_cost: float, cross_triggers: _CrossTriggers, floor: float
    ) -> Curve:
        relevant = _reaches(self.on_class, scenario.dtc * self.found.length)
        false = self.found[~relevant]
        cost = np.full(len(false), false_cost)
        if scenario.alpha_ct:
            cost += scenario.alpha_ct * cross_triggers.costs(false, scenario.cttc)
        hit_thresholds, hit_changes = self._hits(np.flatnonzero(relevant), scenario.gtc)

        changes_at = np.r_[false.confidence, self.absorbed_at[~relevant], hit_thresholds]
        lowered, index = np.unique(-changes_at, return_inverse=True)
        false_index, hit_index = np.split(index, [len(index) - len(hit_changes)])
        efpr = np.bincount(false_index, np.r_[cost, -cost], len(lowered)).cumsum()
        hits = np.bincount(hit_index, hit_changes, len(lowered)).cumsum()
        usable = (-lowered > floor) & (efpr < scenario.max_efpr)
        tpr = hits[usable] / len(self.truth.start)
        return _staircase(efpr[usable].clip(0), tpr, scenario.max_efpr)

    def _hits(self, relevant: np.ndarray, gtc: float) -> tuple[np.ndarray, np.ndarray]:
        """The thresholds at which the number of covered events changes, and by how much.

        Between a detection's first and last event, all are covered whole and by no other.
        """
        several = relevant[self.last[relevant] > self.first[relevant]]
        between = self.last[several] - self.first[several] - 1
        found, event = np.r_[relevant, several], np.r_[self.first[relevant], self.last[several]]
        seconds = self.truth.shared(event, self.found.onset[found], self.found.offset[found])
        thresholds = np.r_[self.found.confidence[found], self.absorbed_at[found]]
        event = np.tile(event, 2)
        order = np.lexsort((-thresholds, event))
        needed = gtc * (self.truth.stop - self.truth.start)[event[order]]
        # Whatever is added is later taken away, so one running sum serves all events in turn.
        covered = _reaches(np.r_[seconds, -seconds][order].cumsum(), needed)
        return (
            np.r_[thresholds[order], self.found.confidence[several], self.absorbed_at[several]],
            np.r_[np.diff(covered.astype(int), prepend=0), between, -between],
        )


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
