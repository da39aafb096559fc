"""Segment-based F1 and partial AUC, as sed_scores_eval 0.0.4 gives them for DCASE 2024 Task 4."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from sedmeta.core.errors import require
from sedmeta.core.events import Events, FrameScores, Reference, SystemOutput, grouped
from sedmeta.metrics.all_thresholds import ranked_events
from sedmeta.metrics.resampling import each_once, in_chunks, tally

SEGMENT_SECONDS, MAX_FPR = 1.0, 0.1
_DECIMALS = 6
_MOST_SEGMENTS = 50_000_000  # that hold events or frames


class SegmentFigures(NamedTuple):
    """Each `(classes,)`, or `(classes, resamples)`. A class without events has NaN."""

    segment_f1: np.ndarray  # of the detections
    segment_f1_best: np.ndarray  # at the threshold that suits these very clips best
    mpauc: np.ndarray  # NaN also for a class that is in every segment


class _Grid:
    """Numbers the segments of all clips, and lists only those that are asked for."""

    def __init__(self, reference: Reference, seconds: float) -> None:
        assert reference.durations is not None
        self.seconds, truth = seconds, reference.events
        self.heard = np.ceil(reference.durations / seconds).astype(int)
        # A clip that was not scored has no duration, yet its events are missed.
        self.counts, lost = self.heard.copy(), self.heard[truth.clip] == 0
        np.maximum.at(self.counts, truth.clip[lost], self._edges_before(truth.offset[lost], False))
        self.stops = np.cumsum(self.counts)

    def edge(self, number: np.ndarray) -> np.ndarray:
        return np.round(number * self.seconds, _DECIMALS)

    def _edges_before(self, times: np.ndarray, or_at: bool) -> np.ndarray:
        nearest = np.rint(times / self.seconds).astype(int)
        return nearest + (self.edge(nearest) <= times if or_at else self.edge(nearest) < times)

    def under(
        self, clip: np.ndarray, onset: np.ndarray, offset: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a span and a segment that it overlaps."""
        first = (self._edges_before(onset, True) - 1).clip(0)
        counts = (np.minimum(self._edges_before(offset, False), self.counts[clip]) - first).clip(0)
        require(
            counts.sum() <= _MOST_SEGMENTS,
            f"The limit is {_MOST_SEGMENTS} segments with events or scores. Are times in seconds?",
        )
        first += (self.stops - self.counts)[clip] - (np.cumsum(counts) - counts)
        span = np.repeat(np.arange(len(clip)), counts)
        return span, first[span] + np.arange(len(span))

    def clip_of(self, segments: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.stops, segments, "right")

    def peaks_of_events(self, events: Events) -> tuple[np.ndarray, np.ndarray]:
        """The segments that the events overlap, in order, and the highest confidence in each."""
        event, touched = self.under(events.clip, events.onset, events.offset)
        segments, index = np.unique(touched, return_inverse=True)
        peaks = np.full(len(segments), -np.inf)
        np.maximum.at(peaks, index, events.confidence[event])
        return segments, peaks

    def peaks_of_frames(self, scores: FrameScores) -> tuple[np.ndarray, Iterator[np.ndarray]]:
        """The segments that have frames, in order, and for each class their highest scores."""
        onsets = np.round(scores.onset, _DECIMALS)
        ends = np.round(scores.offset[scores.starts + scores.lengths - 1], _DECIMALS)
        clip, segments = self.under(np.arange(len(ends)), onsets[scores.starts], ends)
        number, frames = segments - (self.stops - self.counts)[clip], grouped(scores.clip, onsets)
        first = np.searchsorted(frames, grouped(clip, self.edge(number)), "right") - 1
        stop = np.searchsorted(frames, grouped(clip, self.edge(number + 1)))
        bounds = np.column_stack([np.maximum(first, scores.starts[clip]), stop]).ravel()
        columns = (np.append(column, column[0]) for column in scores.values.T)
        return segments, (np.maximum.reduceat(column, bounds)[::2] for column in columns)


class _Counts(NamedTuple):
    """One class's segments. The rows of the first two are its positive ones' scores, descending."""

    positive: csr_array  # (levels + 1, clips): those that first pass at a level; lastly, at none
    negative: csr_array
    judged: csr_array  # (2, clips): detected segments that are false, and that are correct

    def figures(self, weights: np.ndarray, max_fpr: float) -> np.ndarray:
        """`(3, resamples)`."""
        gained, (false, correct) = self.positive @ weights, self.judged @ weights
        hits, alarms = gained.cumsum(0), (self.negative @ weights).cumsum(0)
        actual, others = (np.where(own[-1], own[-1], np.nan) for own in (hits, alarms))
        best = (hits / (hits + alarms + actual))[:-1].max(0, initial=0) + 0 * actual
        # The ROC is a staircase, on which each rise holds from its false positive rate on.
        area = (gained * (1 - alarms / (others * max_fpr)).clip(0)).sum(0) / actual
        return np.array([2 * correct / (false + correct + actual), 2 * best, area])


def _count(
    grid: _Grid,
    positive: np.ndarray,
    scored: tuple[np.ndarray, np.ndarray],
    detected: np.ndarray,
    labelled: np.ndarray,
) -> _Counts:
    """Segments that are not among the `scored` have a score of 0."""
    clips = len(labelled)
    bare = np.setdiff1d(positive, scored[0], assume_unique=True)
    segments, scores = np.r_[scored[0], bare], np.r_[scored[1], np.zeros(len(bare))]
    clip, is_positive = grid.clip_of(segments), np.isin(segments, positive, assume_unique=True)
    is_heard = grid.heard[clip] > 0
    scores[~is_heard] = -np.inf
    levels = np.unique(-scores[is_positive & is_heard])
    row, shape = np.searchsorted(levels, -scores), (len(levels) + 1, clips)
    is_negative = ~is_positive & is_heard & labelled[clip]
    rest = (grid.heard - np.bincount(clip[is_heard], minlength=clips)) * labelled
    detected = detected[labelled[grid.clip_of(detected)]]
    return _Counts(
        tally(row[is_positive], clip[is_positive], shape),
        tally(
            np.r_[row[is_negative], np.full(clips, np.searchsorted(levels, 0))],
            np.r_[clip[is_negative], np.arange(clips)],
            shape,
            np.r_[np.ones(is_negative.sum()), rest],
        ),
        tally(np.isin(detected, positive).astype(int), grid.clip_of(detected), (2, clips)),
    )


def _counts_by_class(
    output: SystemOutput, reference: Reference, seconds: float
) -> Iterator[_Counts]:
    def rounded(events: Events) -> Events:
        times = (np.round(own, _DECIMALS) for own in (events.onset, events.offset))
        return replace(events, **dict(zip(("onset", "offset"), times, strict=True)))

    def by_class(events: Events) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return (grid.peaks_of_events(events[events.label == label]) for label in labels)

    grid, labels = _Grid(reference, seconds), range(len(reference.classes))
    if output.scores is None:
        scored = by_class(rounded(ranked_events(output)))
    else:
        segments, peaks = grid.peaks_of_frames(output.scores)
        scored = ((segments, own) for own in peaks)
    for label, (positive, _), own, (detected, _) in zip(
        labels, by_class(reference.events), scored, by_class(rounded(output.events)), strict=True
    ):
        yield _count(grid, positive, own, detected, reference.labels(label))


def segment_figures(
    output: SystemOutput,
    reference: Reference,
    weights: np.ndarray | None = None,
    seconds: float = SEGMENT_SECONDS,
    max_fpr: float = MAX_FPR,
) -> SegmentFigures:
    """A segment is positive if an event overlaps it, and has the score of its highest frame.

    Args:
        output: Without frame scores, its events' confidences serve.
        reference: It must have durations.
        weights: `(clips, resamples)`, for the figures of resamples.
        seconds: The length of a segment.
        max_fpr: The false positive rate up to which the area is taken, and by which it is divided.
    """
    assert reference.durations is not None
    used = each_once(len(reference.durations)) if weights is None else weights
    figures = np.array(
        [
            np.hstack([own.figures(w, max_fpr) for w in in_chunks(used, own.positive.shape[0])])
            for own in _counts_by_class(output, reference, seconds)
        ]
    ).swapaxes(0, 1)
    return SegmentFigures(*(figures[..., 0] if weights is None else figures))
