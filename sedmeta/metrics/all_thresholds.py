"""Every detection that any threshold gives, each with the range of thresholds that give it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sedmeta.core.events import Events, FrameScores, SystemOutput, grouped
from sedmeta.core.thresholding import runs_of


class Candidates(NamedTuple):
    """A detection exists at thresholds above `absorbed_at`, up to and including its confidence."""

    events: Events
    absorbed_at: np.ndarray


def from_confidences(events: Events) -> Candidates:
    """Events of one class. Those that meet are one detection wherever both pass the threshold."""
    runs = events.merged()
    if len(runs) == len(events):
        return Candidates(events, np.full(len(events), -np.inf))
    ends = grouped(events.clip, events.onset), grouped(events.clip, events.offset)
    edges, index = np.unique(np.concatenate(ends), return_inverse=True)
    start, stop = np.split(index, 2)
    values = _highest_cover(start, stop, events.confidence, len(edges))
    lengths = np.bincount(edges.real.astype(int))
    pieces = FrameScores(values[:, None], edges.imag, np.roll(edges.imag, -1), lengths)
    return from_frames(pieces, values, events.label[0], -np.inf)


def _highest_cover(
    start: np.ndarray, stop: np.ndarray, values: np.ndarray, length: int
) -> np.ndarray:
    """`(length,)`: the highest value of the ranges that cover each place, or minus infinity."""
    # Two blocks of 2**level places cover a range, and each block hands its value to its halves.
    levels, highest = np.log2(stop - start).astype(int), np.full(length, -np.inf)
    for level in range(levels.max(), -1, -1):
        width, own = 2**level, levels == level
        highest[width:] = np.maximum(highest[width:], highest[:-width])
        np.maximum.at(highest, np.r_[start[own], stop[own] - width], np.tile(values[own], 2))
    return highest


def from_operating_points(points: list[Events]) -> Candidates:
    """The nth table exists at the threshold n alone."""
    events = Events.joined(
        [replace(p, confidence=np.full(len(p), float(n))) for n, p in enumerate(points)]
    )
    return Candidates(events, events.confidence - 1)


def ranked_events(output: SystemOutput) -> Events:
    """All events of an output without frame scores. Confidences become ranks, from 1 up."""
    events = output.unmerged or output.events
    if output.operating_points is not None:
        events = from_operating_points(output.operating_points).events
    return replace(events, confidence=np.unique(events.confidence, return_inverse=True)[1] + 1.0)


def from_frames(scores: FrameScores, values: np.ndarray, label: int, floor: float) -> Candidates:
    """The detections of one class, with scores `values`, at all thresholds above `floor`.

    Each frame is the lowest point of one run: that which reaches to the nearest lower frame on
    either side. A threshold down at the higher of those two frames grows the run into another.
    """
    frames = np.flatnonzero(values > floor)
    first, last = runs_of(frames, scores.clip)
    lengths = last - first + 1
    position = np.arange(len(frames)) + np.repeat(np.arange(1, len(first) + 1), lengths)
    line = np.full(len(frames) + len(first) + 1, -np.inf)  # the runs, with a gap around each
    line[position] = own = values[frames]

    # minima[k][i] is the least of the 2**k values from i on, so runs grow by binary search.
    minima = [line]
    while (width := 2 ** (len(minima) - 1)) * 2 <= lengths.max(initial=0):
        minima.append(
            np.r_[np.minimum(minima[-1][:-width], minima[-1][width:]), np.full(width, -np.inf)]
        )
    start, stop = position.copy(), position + 1
    for level, least in reversed(list(enumerate(minima))):
        start -= (least[np.maximum(start - 2**level, 0)] > own) * 2**level
        stop += (least[stop] >= own) * 2**level

    distinct = line[start - 1] < own  # of equal lowest points, the first speaks for the run
    absorbed_at = np.maximum(line[start - 1], line[stop])[distinct]
    begins, ends = (frames + start - position)[distinct], (frames + stop - position - 1)[distinct]
    labels, confidences = np.full(len(begins), label), own[distinct].astype(float)
    events = Events(
        scores.clip[begins], labels, scores.onset[begins], scores.offset[ends], confidences
    )
    return Candidates(events, absorbed_at)
