"""Saying so when a trained detector finds next to nothing."""

from collections.abc import Iterator

from torch import Tensor

from sedmeta.metrics.event_f1 import EventCounts

_NEXT_TO_NOTHING = 0.03


def silence_warnings(test: EventCounts, heard_in_unlabelled: Tensor) -> Iterator[str]:
    """From the test's counts, and whether each of some unlabelled windows holds a detection."""
    correct, detected, actual = (int(counts.sum()) for counts in test)
    if correct < _NEXT_TO_NOTHING * actual:
        yield (
            f"The detector finds next to nothing: {correct} of the test's {actual} events, in "
            f"{detected} detections. It may need more steps, or training clips that sound more "
            "like the test's. If consistency has silenced it, try --model.self_training true."
        )
    heard, windows = int(heard_in_unlabelled.sum()), len(heard_in_unlabelled)
    if heard < _NEXT_TO_NOTHING * windows:
        yield (
            f"The detector finds next to nothing in the unlabelled audio: events in {heard} of "
            f"{windows} windows. Unless the sounds are that rare there, it has not carried over "
            "to that audio, whatever the test's figures say."
        )
