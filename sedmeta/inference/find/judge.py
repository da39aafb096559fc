"""A second opinion on each candidate: is it nearer to an example, or to a sound left unmarked?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sedmeta.inference.find.likeness import unit

_NEAR = 0.02  # distances below this are all the same
_LONE_SPREAD = 0.4  # taken for one example
_TWIN_DISTANCES = 0.05, 0.2  # among varied examples, anything is as close as they are
_CROWDED = 0.6  # the distance within which a look-alike calls for strictness


def nearest_other(vectors: np.ndarray) -> np.ndarray:
    """`(vectors,)`: each one's distance to the nearest of the rest."""
    return distance(vectors, vectors, skip=1) if len(vectors) > 1 else np.array([_LONE_SPREAD])


def distance(vectors: np.ndarray, others: np.ndarray, skip: int = 0) -> np.ndarray:
    """`(vectors,)`: one less the best correlation with the `others`, after `skip`; at most 1."""
    best_first = -np.sort(-(vectors @ others.T), axis=1)
    return 1 - best_first[:, skip:].max(1, initial=0)


def _log_ratio(first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
    return np.log((first + _NEAR) / (second + _NEAR))


@dataclass(frozen=True)
class Judge:
    """Unit vectors `(count, width)` of sounds around the marks.

    The marks vouch for the `examples`, and against the `lookalikes`. What the search itself has
    `accepted` and `dismissed` is less sure. `weather` is made-up noise that fools the network.
    """

    examples: np.ndarray
    lookalikes: np.ndarray
    accepted: np.ndarray
    dismissed: np.ndarray
    weather: np.ndarray

    @classmethod
    def of_marks(cls, examples: np.ndarray, lookalikes: np.ndarray) -> Self:
        """Before the search has found anything."""
        return cls(examples, lookalikes, *[examples[:0]] * 3)

    @cached_property
    def spread(self) -> float:
        """How far a new example is apt to lie from the others."""
        return float(np.quantile(nearest_other(self.examples), 0.75))

    @cached_property
    def crowding(self) -> float:
        """0 where nothing else sounds like the examples."""
        return _CROWDED - float(self.to_examples(self.lookalikes).min(initial=_CROWDED))

    def to_examples(self, vectors: np.ndarray) -> np.ndarray:
        """`(vectors,)`: the distance to the nearest example, or to their mean."""
        return distance(vectors, np.vstack([self.examples, unit(self.examples.mean(0))]))

    def are_twins(self, vectors: np.ndarray, leeway: float = 1) -> np.ndarray:
        """`(vectors,)`: which are close to the examples, as close as those are to each other."""
        return self.to_examples(vectors) <= leeway * np.clip(self.spread, *_TWIN_DISTANCES)

    def evidence(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        """Four measures, each `(vectors,)`.

        `lead` is how much nearer the examples are than any look-alike, up to a point, and
        `wide_lead` counts the search's own verdicts too. `weather_lead` is the same over the
        weather. `outlying` is how far a vector lies beyond the examples' spread, where look-alikes
        make that matter.
        """
        right, wrong = self.to_examples(vectors), distance(vectors, self.lookalikes)
        # The nearest of those may be the candidate itself.
        accepted, dismissed = (distance(vectors, own, 1) for own in (self.accepted, self.dismissed))
        wide_lead = _log_ratio(np.minimum(wrong, dismissed), np.minimum(right, accepted))
        return {
            "lead": _log_ratio(wrong, right).clip(None, 0.4),
            "wide_lead": wide_lead.clip(None, 0.8),
            "weather_lead": _log_ratio(distance(vectors, self.weather), right).clip(-1, 0.25),
            "outlying": self.crowding * _log_ratio(right, self.spread).clip(0, 2),
        }
