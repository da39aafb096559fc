"""Joining a frozen encoder's embeddings to a backbone's steps."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.backbones.dropout import TapedDropout

_DROPOUT = 0.25


class Fusion(nn.Module):
    """Layer norm, dropout and a linear layer, then linear interpolation to the backbone's steps.

    Args:
        shape: The width and the steps of a clip's embeddings.
        steps: The backbone's, which span the same time.
        width: What the backbone takes.
    """

    interpolation: Tensor  # (steps, the encoder's steps)

    def __init__(self, shape: tuple[int, int], steps: int, width: int) -> None:
        super().__init__()
        self.dropout, self.linear = TapedDropout(_DROPOUT), nn.Linear(shape[0], width)
        # As a matrix, whose gradient on a GPU is the same every time.
        matrix = F.interpolate(torch.eye(shape[1])[None], steps, mode="linear")[0].T
        self.register_buffer("interpolation", matrix.contiguous(), persistent=False)

    def forward(self, embeddings: Tensor) -> Tensor:
        """`(batch, the encoder's width, its steps)` to `(batch, steps, width)`."""
        own = embeddings.mT.to(self.interpolation.dtype)
        return self.interpolation @ self.linear(self.dropout(F.layer_norm(own, own.shape[-1:])))
