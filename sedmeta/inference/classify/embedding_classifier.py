"""From a pretrained encoder's embeddings to calibrated probabilities, with no training.

The constants were fitted on ESC-50's training and validation classes, clean and mixed with noise.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta.inference.classify.prototypes import Prototypes, calibrated_scale

_Map = Callable[[Tensor], Tensor]

_NAME_SCALE = 18.0  # from the cosine between a sound and a name to a logit


class Examples(NamedTuple):
    """Those of the first classes. Any further classes have only a name."""

    embeddings: Tensor  # (examples, width)
    labels: Tensor  # (examples,)
    places: Tensor  # (examples,): the number of each one's recording within its class


class _Weights(NamedTuple):
    """Those of a logistic regression for "none of these"."""

    best_class: float  # of the clip's cosine to its best class
    nearest_background: float  # of its cosine to the nearest background example
    background_level: float  # of the background's mean cosine to their best classes
    few_shots: float  # of one over the number of examples in a class
    bias: float


_BY_NAMES = _Weights(-16.4, 3.9, 6.9, 0.0, 1.8)
_BY_CLAP_EXAMPLES = _Weights(-12.3, 2.7, 7.1, -1.6, 2.7)
_BY_OTHER_EXAMPLES = _Weights(-3.3, 1.6, 2.0, -0.5, 0.3)


def _rejection(
    weights: _Weights, cosines: _Map, directions: _Map, background: Tensor, shots: float
) -> _Map:
    """From embeddings to the probability `(clips, 1)` that they belong to no class."""
    others, level = directions(background), cosines(background).amax(1).mean()
    offset = weights.background_level * level + weights.few_shots / shots + weights.bias
    return lambda embeddings: torch.sigmoid(
        weights.best_class * cosines(embeddings).amax(1, keepdim=True)
        + weights.nearest_background * (directions(embeddings) @ others.T).amax(1, keepdim=True)
        + offset
    )


class EmbeddingClassifier:
    """Tells classes apart by their examples, their names or both.

    Args:
        examples: If there are any.
        names: From embeddings to their cosines `(clips, classes)` with all the classes' names.
        background: Embeddings `(clips, width)` of sounds that belong to no class.
        is_clap: Other encoders' cosines say less about a sound's class.
    """

    def __init__(
        self,
        examples: Examples | None,
        names: _Map | None,
        background: Tensor | None,
        is_clap: bool,
    ) -> None:
        self._names, self._prototypes, self._reject, shots = names, None, None, 1.0
        if examples is not None:
            self._prototypes = Prototypes(examples.embeddings, examples.labels, background)
            shots = 1 / float((1 / self._prototypes.shots).mean())
            usual = 17 - 4 / shots if is_clap else 3.3 * min(shots, 16) ** 0.5
            self._scale = calibrated_scale(*examples, usual)
            # A name is worth more than one example, and little beside five.
            self._name_share = 1 / (0.8 + 0.6 * shots)
        if background is None:
            return
        own = self._prototypes
        if own and (not names or names(background).shape[1] == len(own.shots)):
            weights = _BY_CLAP_EXAMPLES if is_clap else _BY_OTHER_EXAMPLES
            self._reject = _rejection(weights, own.cosines, own.directions, background, shots)
        elif names:
            self._reject = _rejection(_BY_NAMES, names, F.normalize, background, shots)

    def __call__(self, embeddings: Tensor) -> Tensor:
        """Probabilities `(clips, classes)`, then that of "none of these" if there is background."""
        probabilities = self._among_classes(embeddings)
        if self._reject is None:
            return probabilities
        none = self._reject(embeddings)
        return torch.cat([probabilities * (1 - none), none], 1)

    def _among_classes(self, embeddings: Tensor) -> Tensor:
        if self._prototypes is None:
            assert self._names is not None
            return (_NAME_SCALE * self._names(embeddings)).softmax(1)
        logits = self._scale * self._prototypes.cosines(embeddings)
        if self._names is None:
            return logits.softmax(1)
        by_name, count = _NAME_SCALE * self._names(embeddings), logits.shape[1]
        logits = (1 - 0.65 * self._name_share) * logits + self._name_share * by_name[:, :count]
        # Names alone can weigh a class without examples against those with some.
        shares = by_name.softmax(1)
        together = shares[:, :count].sum(1, keepdim=True)
        return torch.cat([together * logits.softmax(1), shares[:, count:]], 1)
