"""A second opinion on each candidate: is it more like the examples, or like the sounds around?

All sounds are unit vectors `(count, width)`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sedmeta.inference.find.likeness import unit

_NEAR = 0.02  # distances below this are all the same
_LONE_SPREAD = 0.4  # taken for one example
_TWIN_DISTANCES = 0.05, 0.2  # among varied examples, anything is as close as they are
_CROWDED = 0.6  # the distance within which a look-alike calls for strictness
_RIDGE, _INTERCEPT = 0.04, 0.1  # added to the kernel's diagonal, and to all of it
_HARDEST = 3  # negatives, whose mean score is a doubt of 1
_LEAST_GAP = 0.2  # between their scores and the examples'
_MOST_DOUBT = 1.5
_WEATHER_IN_RULERS = 150


def nearest_other(vectors: np.ndarray) -> np.ndarray:
    """`(vectors,)`: each one's distance to the nearest of the rest."""
    if len(vectors) == 1:
        return np.array([_LONE_SPREAD])
    return 1 - (vectors @ vectors.T - 2 * np.eye(len(vectors))).max(1, initial=0)


def distance(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`(vectors,)`: one less the best correlation with the `others`; at most 1."""
    return 1 - (vectors @ others.T).max(1, initial=0)


def _to_examples(vectors: np.ndarray, examples: np.ndarray) -> np.ndarray:
    return distance(vectors, np.vstack([examples, unit(examples.mean(0))]))


def are_twins(vectors: np.ndarray, examples: np.ndarray, leeway: float = 1) -> np.ndarray:
    """`(vectors,)`: which are as close to the examples as those are to each other."""
    spread = np.quantile(nearest_other(examples), 0.75)
    return _to_examples(vectors, examples) <= leeway * np.clip(spread, *_TWIN_DISTANCES)


def lead(vectors: np.ndarray, examples: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`(vectors,)`: the logarithm of how many times nearer the examples are than the `others`."""
    return np.log((distance(vectors, others) + _NEAR) / (_to_examples(vectors, examples) + _NEAR))


def ruler(right: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """`(width + 1,)`: the weights and then the offset of a linear measure of doubt.

    It is a ridge regression, scaled so that a new right sound measures about 0, and a new one of
    the hardest wrong sounds 1. Leaving each sound out in turn shows what a new one would score.
    """
    blank = np.zeros_like(right[:1])  # so that there is always a negative
    sounds = np.vstack([right, wrong, blank], dtype=float)
    targets = np.arange(len(sounds)) < len(right)
    inverse = np.linalg.inv(sounds @ sounds.T + _INTERCEPT + _RIDGE * np.eye(len(sounds)))
    duals = inverse @ targets
    left_out = targets - duals / np.diag(inverse)
    usual, hardest = np.median(left_out[targets]), np.sort(left_out[~targets])[-_HARDEST:].mean()
    shortfall = np.r_[-duals @ sounds, usual - _INTERCEPT * duals.sum()]
    return (shortfall / max(_LEAST_GAP, usual - hardest)).astype(np.float32)


@dataclass(frozen=True)
class Judge:
    """Measures how a candidate's shape differs from the examples'.

    Attributes:
        weather: Made-up noises that fool the network.
        rulers: `(2, width + 1)`: one from the marks alone, and one from the search's finds too.
        crowding: How close the nearest look-alike is; 0 where nothing sounds like the examples.
    """

    examples: np.ndarray
    weather: np.ndarray
    rulers: np.ndarray
    crowding: float

    @classmethod
    def fitted(
        cls,
        examples: np.ndarray,
        lookalikes: np.ndarray,
        accepted: np.ndarray,
        dismissed: np.ndarray,
        weather: np.ndarray,
    ) -> Self:
        """The marks vouch for the first two. The search itself accepted and dismissed the next."""
        wrong = np.vstack([lookalikes, weather[:_WEATHER_IN_RULERS]])
        widened = np.vstack([examples, accepted]), np.vstack([wrong, dismissed])
        nearest = float(_to_examples(lookalikes, examples).min(initial=_CROWDED))
        rulers = np.array([ruler(examples, wrong), ruler(*widened)])
        return cls(examples, weather, rulers, max(0.0, _CROWDED - nearest))

    def evidence(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        """Each `(vectors,)`. Doubt counts only as far as there are look-alikes to be wary of."""
        doubts = (self.rulers[:, :-1] @ vectors.T + self.rulers[:, -1:]).clip(0, _MOST_DOUBT)
        return {
            "doubt": self.crowding * doubts[0],
            "wide_doubt": self.crowding * doubts[1],
            "weather_lead": lead(vectors, self.examples, self.weather).clip(-1, 0.25),
        }
