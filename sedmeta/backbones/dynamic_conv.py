"""Frequency dynamic convolution (Nam, Kim, Ko and Park, 2022)."""

import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.ops.batch_norm import apply_norm
from sedmeta.ops.cpu.blocks import convolve

_TEMPERATURE = 31


class FrequencyDynamicConv(nn.Module):
    """A 3x3 convolution whose kernel is, for each band, its own blend of several.

    A pattern moved in frequency is another sound, which one shared kernel cannot tell.
    """

    def __init__(self, inputs: int, width: int, kernels: int) -> None:
        super().__init__()
        hidden = max(4, inputs // 4)
        self.bases = nn.Conv2d(inputs, kernels * width, 3, padding=1)
        self.squeeze = nn.Conv2d(inputs, hidden, (1, 3), padding=(0, 1), bias=False)
        self.norm = nn.BatchNorm2d(hidden)
        self.choose = nn.Conv2d(hidden, kernels, 1)

    def forward(self, maps: Tensor) -> Tensor:
        """`(batch, inputs, frames, bands)` to `(batch, width, frames, bands)`."""
        # SiLU in place of the paper's ReLU keeps the network smooth, for finite differences.
        summary = F.silu(apply_norm(self.norm, self.squeeze(maps.mean(2, keepdim=True))))
        blend = (self.choose(summary) / _TEMPERATURE).softmax(1).movedim(1, -1)
        outputs = convolve(self.bases, maps).movedim(1, -1).unflatten(-1, (blend.shape[-1], -1))
        return (
            (outputs * blend[..., None].to(outputs.dtype))
            .sum(-2, dtype=outputs.dtype)
            .movedim(-1, 1)
        )
