"""Within-class covariance normalisation: a metric that discounts how one class's clips differ."""

import torch
import torch.nn.functional as F
from torch import Tensor


def within_class_whitening(embeddings: Tensor, labels: Tensor) -> Tensor:
    """A symmetric matrix `(width, width)`, from `(clips, width)` and the classes `(clips,)`.

    It is the inverse square root of the covariance within the classes, shrunk halfway to a
    multiple of the identity, so that a few clips are enough.
    """
    values = embeddings.double()
    membership = F.one_hot(labels).to(values.dtype)
    means = membership.T @ values / membership.sum(0).clamp(min=1)[:, None]
    residuals = values - means[labels]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals)
    relative = variances / variances.mean().clamp(min=torch.finfo(values.dtype).tiny)
    return (axes * ((relative + 1) / 2).rsqrt() @ axes.T).to(embeddings.dtype)
