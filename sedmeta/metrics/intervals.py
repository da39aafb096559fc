"""Pairing intervals without comparing each with each."""

from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from sedmeta.core.events import grouped

Intervals = tuple[np.ndarray, np.ndarray, np.ndarray]  # group, start, stop


def meeting_pairs(left: Intervals, right: Intervals) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the pairs in one group that overlap or touch, in no set order.

    Of two intervals that meet, one starts within the other, so the work is that of the pairs found.
    """
    of_left, of_right = starting_within(left, right, "left")
    more_right, more_left = starting_within(right, left, "right")
    return np.r_[of_left, more_left], np.r_[of_right, more_right]


def starting_within(
    outer: Intervals, inner: Intervals, side: Literal["left", "right"]
) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the pairs whose `inner` starts within `outer`; with "right", after its start."""
    starts = grouped(inner[0], inner[1])
    order = np.argsort(starts, kind="stable")
    starts = starts[order]
    first = np.searchsorted(starts, grouped(outer[0], outer[1]), side)
    counts = (np.searchsorted(starts, grouped(outer[0], outer[2]), "right") - first).clip(0)
    positions = np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)
    return np.repeat(np.arange(len(counts)), counts), order[positions]


class Coverage:
    """Intervals that do not overlap within a group, and how much of other intervals they cover."""

    def __init__(self, intervals: Intervals) -> None:
        order = np.lexsort((intervals[1], intervals[0]))
        self.group, self.start, self.stop = (column[order] for column in intervals)
        self._starts, self._stops = grouped(self.group, self.start), grouped(self.group, self.stop)
        self._before = np.r_[0, np.cumsum(self.stop - self.start)]

    def under(self, others: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """The first and last interval that each of `others` overlaps; for none, last < first."""
        first = np.searchsorted(self._stops, grouped(others[0], others[1]), "right")
        return first, np.searchsorted(self._starts, grouped(others[0], others[2]), "left") - 1

    def shared(self, index: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """The seconds that each interval of `index` shares with one that it overlaps."""
        return np.minimum(stop, self.stop[index]) - np.maximum(start, self.start[index])

    def seconds(self, others: Intervals, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """How much of each of `others` is covered, given what `under` says of them."""
        seconds, (_, start, stop) = np.zeros(len(first)), others
        some, more = np.flatnonzero(last >= first), np.flatnonzero(last > first)
        seconds[some] = self.shared(first[some], start[some], stop[some])
        seconds[more] += self._before[last[more]] - self._before[first[more] + 1]
        seconds[more] += self.shared(last[more], start[more], stop[more])
        return seconds


def matched(of_left: np.ndarray, of_right: np.ndarray, count: int) -> np.ndarray:
    """A mask of the `count` left items that a largest one-to-one matching of the pairs uses."""
    if not len(of_left):
        return np.zeros(count, bool)
    graph = csr_array(
        (np.ones(len(of_left), bool), (of_left, of_right)), (count, of_right.max() + 1)
    )
    return maximum_bipartite_matching(graph, perm_type="column") >= 0
