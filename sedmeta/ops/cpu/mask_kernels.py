"""Dropout masks from SplitMix64, whose words do not depend on each other."""

from typing import Any

import numpy as np

from sedmeta.ops.cpu.lanes import inlined, share
from sedmeta.ops.cpu.launch import Form

_STEP, _FIRST, _SECOND = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
_EVEN_BYTES, _ONES = np.uint64(0x00FF00FF00FF00FF), np.uint64(0x0001000100010001)


@inlined
def draw(part: Any, _: Form, words: Any, count: int, seed: int, threshold: int) -> None:
    """Each byte is 1 if a random byte reaches `threshold`."""
    lift, eight = np.uint64(256 - threshold) * _ONES, np.uint64(8)
    for index in share(part, count):
        word = np.uint64(seed) + np.uint64(index) * _STEP
        word = (word ^ word >> np.uint64(30)) * _FIRST
        word = (word ^ word >> np.uint64(27)) * _SECOND
        word ^= word >> np.uint64(31)
        # A byte that reaches the threshold carries into the bit above it.
        even, odd = (word & _EVEN_BYTES) + lift, (word >> eight & _EVEN_BYTES) + lift
        words[index] = (even >> eight & _ONES) | (odd & _ONES << eight)
