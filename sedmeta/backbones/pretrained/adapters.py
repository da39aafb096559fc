"""Small backbones for the stored embeddings of a frozen encoder."""

import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.core.module_config import RecordsArguments


class EmbeddingAdapter(RecordsArguments, nn.Module):
    """A small backbone for cached embeddings: one layer at each step.

    Args:
        width: Of that layer; None for no layer, so that the head gets the embeddings as they are.
    """

    capturable = True
    smooth = True

    def __init__(self, width: int | None = 128) -> None:
        super().__init__()
        self.linear = None if width is None else nn.LazyLinear(width)

    def forward(self, embeddings: Tensor) -> Tensor:
        """`(batch, features, steps)` to `(batch, steps, width)`."""
        steps = embeddings.mT
        if self.linear is None:
            return steps
        return F.gelu(self.linear(F.layer_norm(steps, steps.shape[-1:])))
