"""Ridge regression on a few examples, with a threshold from leaving each one out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from sedmeta.inference.find.candidates import unit


@dataclass(frozen=True)
class RidgeClassifier:
    """Gives confidences: 0.5 lies halfway between a held-out example and the harder negatives."""

    centre: np.ndarray
    weights: np.ndarray
    threshold: float
    scale: float

    @classmethod
    def fit(cls, positives: np.ndarray, negatives: np.ndarray, centre: np.ndarray) -> Self:
        """From vectors `(count, width)`, which are taken relative to `centre` `(width,)`."""
        vectors = unit(np.concatenate([positives, negatives]) - centre).astype(float)
        targets = np.arange(len(vectors)) < len(positives)
        inverse = np.linalg.inv(vectors @ vectors.T + np.eye(len(vectors)))
        held_out = targets - inverse @ targets / inverse.diagonal()
        high = held_out[targets].mean()
        low = np.percentile(held_out[~targets], 90) if len(negatives) else 0.0
        weights = (vectors.T @ (inverse @ targets)).astype(np.float32)
        return cls(centre, weights, (high + low) / 2, max(high - low, 0.02) / 6)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """The confidences `(count,)` of vectors `(count, width)`."""
        return expit((unit(vectors - self.centre) @ self.weights - self.threshold) / self.scale)
