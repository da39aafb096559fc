"""Cosines to class prototypes, in a space that plays down how examples of one class differ."""

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta.heads.classifier import prototypes

_SHRINKAGE = 1.0  # of the scatter within classes, in units of one example's
_LIKENESS = 0.25  # a typical cosine between two examples of one class
_FOLDS = 5
_SCALE_DOUBT = 0.3  # the deviation of the logarithm of a scale, before any example is seen


class Prototypes:
    """Made from pooled embeddings `(examples, width)` and their `labels`, which count from 0.

    The space is centred between the classes, among which any `background` counts as one.
    """

    def __init__(self, examples: Tensor, labels: Tensor, background: Tensor | None = None) -> None:
        self.shots = labels.bincount()
        ways, unit = len(self.shots), F.normalize(examples, dim=1)
        means = prototypes(unit, labels, ways)
        self._centre = means.mean(0)
        if background is not None:
            self._centre = self._centre.lerp(F.normalize(background, dim=1).mean(0), 1 / (ways + 1))
        residuals = unit - means[labels]
        _, singular, self._axes = torch.linalg.svd(residuals, full_matrices=False)
        floor = _SHRINKAGE * residuals.square().sum(1).mean() + 1e-12
        self._damping = 1 - (1 + singular.square() / floor).rsqrt()
        rows = F.normalize(prototypes(self.directions(examples), labels, ways), dim=1)
        # The mean of more examples lies nearer to every clip of its class. Take that edge away.
        lengths = (_LIKENESS + (1 - _LIKENESS) / self.shots).sqrt()
        self._rows = rows * (lengths / lengths.mean())[:, None]

    def directions(self, embeddings: Tensor) -> Tensor:
        """Unit vectors `(clips, width)`: centred, and whitened by the scatter within classes."""
        centred = F.normalize(embeddings, dim=1) - self._centre
        return F.normalize(centred - centred @ self._axes.T * self._damping @ self._axes, dim=1)

    def cosines(self, embeddings: Tensor) -> Tensor:
        """`(clips, classes)`, of `(clips, width)`."""
        return self.directions(embeddings) @ self._rows.T


def calibrated_scale(examples: Tensor, labels: Tensor, places: Tensor, usual: float) -> float:
    """The factor from cosines to logits that best predicts held-out examples, near the `usual`.

    `places` numbers each example's recording within its class, from 0.
    """
    has_others = torch.isin(labels, labels[places > 0])
    cosines, truths = [], []
    for fold in range(_FOLDS):
        if (held := has_others & (places % _FOLDS == fold)).any():
            cosines.append(Prototypes(examples[~held], labels[~held]).cosines(examples[held]))
            truths.append(labels[held])
    if not cosines:
        return usual
    held_out, truth = torch.cat(cosines), torch.cat(truths)

    def cost(factor: Tensor) -> float:
        errors = F.cross_entropy(usual * factor.exp() * held_out, truth, reduction="sum")
        return float(errors + (factor / _SCALE_DOUBT).square() / 2)

    return usual * float(min(torch.linspace(-2, 2, 81), key=cost).exp())
