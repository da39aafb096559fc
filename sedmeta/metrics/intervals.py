"""Pairing intervals without comparing each with each."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

Intervals = tuple[np.ndarray, np.ndarray, np.ndarray]  # group, start, stop


def meeting_pairs(left: Intervals, right: Intervals) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the pairs in one group that overlap or touch, in the order of `left`."""
    # NumPy orders complex numbers by real part first, which keeps the groups apart exactly.
    order = np.lexsort((right[1], right[0]))
    starts = (right[0] + 1j * right[1])[order]
    reach = np.maximum.accumulate((right[0] + 1j * right[2])[order])
    first = np.searchsorted(reach, left[0] + 1j * left[1], "left")
    counts = np.maximum(np.searchsorted(starts, left[0] + 1j * left[2], "right") - first, 0)
    of_left = np.repeat(np.arange(len(counts)), counts)
    of_right = order[
        np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)
    ]
    meets = right[2][of_right] >= left[1][of_left]
    return of_left[meets], of_right[meets]


def matched(of_left: np.ndarray, of_right: np.ndarray, count: int) -> np.ndarray:
    """A mask of the `count` left items that a largest one-to-one matching of the pairs uses."""
    if not len(of_left):
        return np.zeros(count, bool)
    graph = csr_array(
        (np.ones(len(of_left), bool), (of_left, of_right)), (count, of_right.max() + 1)
    )
    return maximum_bipartite_matching(graph, perm_type="column") >= 0
