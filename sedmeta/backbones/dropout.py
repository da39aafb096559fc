"""Dropout whose masks go on the tape, and are cheap to draw on a CPU."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sedmeta.core.errors import require
from sedmeta.ops.cpu.launch import Form, kernels_take, launch
from sedmeta.ops.tape import taped


class TapedDropout(nn.Module):
    """The rate is rounded to a multiple of 1/256, so that one random byte decides a value."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        require(0 <= rate <= 0.99, f"dropout must lie between 0 and 0.99, not {rate}.")
        self.threshold = round(256 * rate)
        self.scale = 256 / (256 - self.threshold)

    def draw(
        self, shape: Sequence[int], device: torch.device, is_transposed: bool = False
    ) -> Tensor | None:
        """Bytes that are 1 for the values to keep; None if all are kept.

        If it `is_transposed`, the second and third axes have changed places in memory.
        """
        if not (self.training and self.threshold):
            return None

        def mask() -> Tensor:
            count = math.prod(shape)
            words = torch.empty(-(-count // 8), dtype=torch.int64, device=device)
            if kernels_take(words):
                seed = int(torch.randint(2**62, ()))
                launch("mask_kernels.draw", Form(), words, len(words), seed, self.threshold)
            else:
                words.random_(-(2**63), None).view(torch.uint8).ge_(self.threshold)
            kept = words.view(torch.uint8)[:count]
            if is_transposed:
                return kept.view(shape[0], shape[2], shape[1], *shape[3:]).transpose(1, 2)
            return kept.view(*shape)

        return taped(mask)

    def forward(self, values: Tensor) -> Tensor:
        """`values` of any shape, with some set to zero and the rest scaled up."""
        mask = self.draw(values.shape, values.device)
        return values if mask is None else values * mask.to(values.dtype).mul_(self.scale)
