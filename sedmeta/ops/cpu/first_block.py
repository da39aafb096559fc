"""A network's first block, whose full-size map is by far its largest, and is never written.

The batch statistics follow from those of the input's 3x3 patches, and fold into the weights.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta.ops.cpu.launch import LANES, Form, channels_last, launch, parts
from sedmeta.ops.cpu.pooling import Pooling
from sedmeta.ops.precision import compute_dtype, full_precision
from sedmeta.ops.second_order import differentiable_gradients


def with_margin(features: Tensor) -> Tensor:
    """`(tasks, clips, height + 2, width + 2)` in float32, as the kernels take their input."""
    return F.pad(features.float(), (1, 1, 1, 1)).contiguous()


def patch_moments(padded: Tensor) -> tuple[Tensor, Tensor]:
    """The patches' mean `(tasks, 9, 1)` and covariance `(tasks, 9, 9)`."""
    tasks, clips, height, width = padded.shape
    pivot, sums = padded.mean((1, 2, 3), keepdim=True), torch.zeros(tasks, clips, 9, 10, LANES)
    launch(
        "patch_kernels.products", Form(), padded - pivot, sums, tasks * clips, height - 2, width - 2
    )
    means = sums.sum((1, 4)) / (clips * (height - 2) * (width - 2))
    mean = means[..., 9:]
    return mean + pivot[..., 0], means[..., :9] - mean * mean.mT


class _Linear(torch.autograd.Function):
    """A linear map and its transpose are each other's derivative, to any order."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, now: Callable, own: Callable, other: Callable) -> Tensor:
        ctx.maps = other, other, own
        return now(values)

    @staticmethod
    def backward(ctx: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        return _Linear.apply(above, *ctx.maps), None, None, None


class _Block:
    def __init__(self, padded: Tensor, channels: int, pooling: Pooling) -> None:
        tasks, clips, height, width = padded.shape
        self.padded, self.pooling, self.dtype = padded, pooling, compute_dtype(padded)
        self.channels = channels
        self.sizes = *pooling.sizes(clips, height - 2, width - 2, channels), tasks
        self.shape = torch.Size([clips, tasks * channels, *self.sizes[4:6]])
        self.winners = torch.empty(self.shape.numel() * pooling.maximum, dtype=torch.uint8)

    def pooled(self, weights: Tensor, search: bool = False) -> Tensor:
        pooled = torch.empty(self.shape, dtype=self.dtype, memory_format=torch.channels_last)
        form = self.pooling.form(self.channels, len(weights) > 1, search)
        arrays = self.padded, weights.contiguous()
        if form.maximum:
            launch("patch_kernels.maxima", form, *arrays, pooled, self.winners, *self.sizes)
        else:
            launch("patch_kernels.means", form, *arrays, self.pooling.kept, pooled, *self.sizes)
        return pooled

    def gradient(self, above: Tensor, weights: Tensor | None = None) -> Tensor:
        """The maxima are linear in the weights once the winners are known, and need none."""
        above = channels_last(above)
        layers = 1 if weights is None else len(weights)
        sums = torch.zeros(parts(), layers, 10, self.shape[1])
        own = (self.winners, sums) if weights is None else (self.pooling.kept, weights.contiguous())
        form = self.pooling.form(self.channels, layers > 1)
        launch("patch_kernels.back", form, self.padded, *own, above, sums, *self.sizes)
        return sums.sum(0)

    def plain_means(self, weights: Tensor) -> Tensor:
        images = self.padded[0, :, None]
        maps = (F.conv2d(images, own[:9].T.reshape(-1, 1, 3, 3), own[9]) for own in weights)
        return self.pooling.plain(*maps).to(self.dtype)


class _Means(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, block: _Block) -> Tensor:
        ctx.block = block
        ctx.save_for_backward(weights)
        return block.pooled(weights)

    @staticmethod
    def backward(ctx: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            return *differentiable_gradients(ctx.block.plain_means, ctx.saved_tensors, above), None
        return ctx.block.gradient(above, *ctx.saved_tensors), None


def first_block(
    padded: Tensor, taps: Tensor, bias: Tensor, pooling: Pooling, *gate: Tensor
) -> Tensor:
    """`(clips, tasks * channels, rows, columns)`, pooled.

    `taps` are `(tasks, channels, 9)` and `bias` is `(tasks, channels)`. Average pooling takes one
    task. `gate` is as in `norm_block`.
    """
    block = _Block(padded, taps.shape[1], pooling._replace(factor=1))
    with full_precision(padded.device):
        weights = torch.cat([taps.flatten(0, 1).T, bias.view(1, -1)])[None]
        if pooling.maximum:
            search = functools.partial(block.pooled, search=True)
            return _Linear.apply(weights, search, block.pooled, block.gradient)
        if gate:  # it too is linear in the patches
            gates = weights @ gate[0].flatten(1).T + F.pad(gate[1][None], (0, 0, 9, 0))
            return _Means.apply(torch.cat([weights, gates * pooling.factor]), block)
        return _Means.apply(weights * pooling.factor, block)
