"""What each clip adds to a class's hits and false positives, as the threshold is lowered."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sedmeta.core.events import Events, Reference, SystemOutput, grouped
from sedmeta.metrics import all_thresholds
from sedmeta.metrics.all_thresholds import Candidates
from sedmeta.metrics.intervals import Coverage, meeting_pairs
from sedmeta.metrics.resampling import in_chunks, tally


class Scenario(NamedTuple):
    """The parameters of one PSDS."""

    dtc: float  # the share of a detection that must lie on events of its class
    gtc: float  # the share of an event that such detections must cover
    cttc: float = 0.3  # the share on another class that makes a false detection a cross-trigger
    alpha_ct: float = 0.0  # the cost of cross-triggers
    alpha_st: float = 1.0  # the cost of unevenness across classes
    max_efpr: float = 100.0  # effective false positives an hour


class Changes(NamedTuple):
    """One class in one scenario. A row for each threshold at which a count changes, descending."""

    hits: csr_array  # (thresholds, clips)
    false: csr_array  # (thresholds, clips)
    crossed: csr_array  # (thresholds, places)
    places: tuple[np.ndarray, np.ndarray]  # each one's clip, and the class that is triggered on


def changes_by_class(
    output: SystemOutput, reference: Reference, scenarios: Sequence[Scenario], weights: np.ndarray
) -> Iterator[tuple[int, list[Changes]]]:
    """For each class with events, down to where no resample of `weights` is within the limits."""
    truth, cross_triggers = reference.events, _CrossTriggers(reference.events)
    most = max(scenario.max_efpr for scenario in scenarios)
    for label, candidates, floor in _candidates_by_class(output, reference, most, weights):
        judged = reference.labels(label)[candidates.events.clip]
        if not judged.all():
            candidates = Candidates(candidates.events[judged], candidates.absorbed_at[judged])
        overlaps = _Overlaps(candidates, truth[truth.label == label])
        yield label, [overlaps.changes(s, cross_triggers, floor, len(weights)) for s in scenarios]


def _candidates_by_class(
    output: SystemOutput, reference: Reference, max_efpr: float, weights: np.ndarray
) -> Iterator[tuple[int, Candidates, float]]:
    """Also gives the threshold at and below which a class has too many false positives."""
    assert reference.durations is not None
    truth, scores = reference.events, output.scores
    points = output.operating_points
    listed = None if points is None else all_thresholds.from_operating_points(points)
    events = output.unmerged or output.events
    hours = np.concatenate([reference.durations @ own for own in in_chunks(weights)]) / 3600
    for label in np.unique(truth.label).tolist():
        if scores is not None:
            values, lacks = scores.of_class(label), reference.labels(label).copy()
            lacks[truth.clip[truth.label == label]] = False
            peaks = np.maximum.reduceat(values, scores.starts)
            floor = _floor(peaks, np.flatnonzero(lacks), weights, max_efpr * hours)
            yield label, all_thresholds.from_frames(scores, values, label, floor), floor
        elif listed is not None:
            own = listed.events.label == label
            yield label, Candidates(listed.events[own], listed.absorbed_at[own]), -np.inf
        else:
            yield label, all_thresholds.from_confidences(events[events.label == label]), -np.inf


def _floor(peaks: np.ndarray, clips: np.ndarray, weights: np.ndarray, most: np.ndarray) -> float:
    """Each of `clips` lacks the class, and so is a false positive at least once, up to its peak.

    That rules out most frames before any detection is formed.
    """
    clips, count = clips[np.argsort(-peaks[clips])], int(most.max()) + 1
    while count <= len(clips):
        if (weights[clips[:count]].sum(0) > most).all():
            return peaks[clips[count - 1]]
        count += 1 + count // 8
    return -np.inf


class _CrossTriggers:
    """The other classes that false detections lie on."""

    def __init__(self, truth: Events) -> None:
        self.classes, self.truth = int(truth.label.max(initial=0)) + 1, truth.in_order()
        self.starts = grouped(self.truth.clip, self.truth.onset)
        self.coverage = Coverage(
            (truth.clip * self.classes + truth.label, truth.onset, truth.offset)
        )
        self.extents = truth.merged(gap=float(truth.offset.max(initial=0)))

    def pairs(self, false: Events, cttc: float) -> tuple[np.ndarray, np.ndarray]:
        """Each detection and class that make a cross-trigger."""
        found, other = self._classes_under(false)
        spans = false.clip[found] * self.classes + other, false.onset[found], false.offset[found]
        seconds = self.coverage.seconds(spans, *self.coverage.under(spans))
        triggers = _reaches(seconds, cttc * false.length[found]) & (other != false.label[found])
        return found[triggers], other[triggers]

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

    def changes(
        self, scenario: Scenario, cross_triggers: _CrossTriggers, floor: float, clips: int
    ) -> Changes:
        relevant = _reaches(self.on_class, scenario.dtc * self.found.length)
        false, found, other = self.found[~relevant], np.zeros(0, int), np.zeros(0, int)
        if scenario.alpha_ct:
            found, other = cross_triggers.pairs(false, scenario.cttc)
        classes = cross_triggers.classes
        places, place = np.unique(false.clip[found] * classes + other, return_inverse=True)
        hit_thresholds, hit_clips, hit_changes = self._hits(np.flatnonzero(relevant), scenario.gtc)

        changes_at = np.r_[false.confidence, self.absorbed_at[~relevant], hit_thresholds]
        lowered, index = np.unique(-changes_at, return_inverse=True)
        begins, ends, of_hit = np.split(index, [len(false), 2 * len(false)])

        def lasting(own: np.ndarray, column: np.ndarray, columns: int) -> csr_array:
            rows, signs = np.r_[begins[own], ends[own]], np.repeat([1, -1], len(own))
            return tally(rows, np.tile(column, 2), (len(lowered), columns), signs)

        tallies = (
            tally(of_hit, hit_clips, (len(lowered), clips), hit_changes),
            lasting(np.arange(len(false)), false.clip, clips),
            lasting(found, place, len(places)),
        )
        # Mostly one false detection grows into another, and nothing changes.
        matters = np.flatnonzero(sum(np.diff(own.indptr) for own in tallies) * (-lowered > floor))
        hits, alarms, crossed = (own[matters] for own in tallies)
        return Changes(hits, alarms, crossed, np.divmod(places, classes))

    def _hits(self, relevant: np.ndarray, gtc: float) -> tuple[np.ndarray, ...]:
        """The thresholds at which the number of covered events changes, where, and by how much.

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
            np.r_[self.truth.group[event[order]], np.tile(self.found.clip[several], 2)],
            np.r_[np.diff(covered.astype(int), prepend=0), between, -between],
        )


def _reaches(seconds: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """To the microsecond, so that a tie does not hang on rounding."""
    return np.round(seconds, 6) >= np.maximum(np.round(needed, 6), 1e-6)
