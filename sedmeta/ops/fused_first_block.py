"""The first block's product and max-pooling as one Triton kernel, which never writes the full map.

Once each window's winner is known the operation is linear in the weights, so it and its
transpose are each other's derivative, to any order.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

_WINDOWS = 64  # in one tile
_TILES = 8  # that one program of the transpose adds up


@triton.jit
def _load_patches(patches, clip, row, column, inside, bands, frames):  # type: ignore[no-untyped-def]
    """`(windows, 16)` at one place in each window, and whether that place is within the clip."""
    present = inside & (row < bands) & (column < frames)
    start = ((clip * bands + row) * frames + column) * 16
    return tl.load(
        patches + start[:, None] + tl.arange(0, 16)[None, :], present[:, None], 0.0
    ), present


@triton.jit
def _product_kernel(  # type: ignore[no-untyped-def]
    patches, weights, pooled, winners, tasks, clips, bands, frames, rows, columns, width,
    TALL: tl.constexpr, WIDE: tl.constexpr, WINDOWS: tl.constexpr, CHANNELS: tl.constexpr,
    SEARCH: tl.constexpr,
):  # fmt: skip
    clip = tl.program_id(0).to(tl.int64)
    window, channel = tl.program_id(1) * WINDOWS + tl.arange(0, WINDOWS), tl.arange(0, CHANNELS)
    inside = window < rows * columns
    place = (((clip % clips) * rows * columns + window) * tasks + clip // clips) * width
    place, wanted = place[:, None] + channel[None, :], inside[:, None] & (channel < width)[None, :]
    taps = (clip // clips * 16 + tl.arange(0, 16))[:, None] * width + channel[None, :]
    kernel = tl.load(weights + taps, (channel < width)[None, :], 0.0)
    best = tl.full((WINDOWS, CHANNELS), float("-inf"), tl.float32)
    if SEARCH:
        winner = tl.zeros((WINDOWS, CHANNELS), tl.int32)
    else:
        winner = tl.load(winners + place, wanted, 0).to(tl.int32)
    for offset in tl.static_range(TALL * WIDE):
        row, column = (
            window // columns * TALL + offset // WIDE,
            window % columns * WIDE + offset % WIDE,
        )
        values, present = _load_patches(patches, clip, row, column, inside, bands, frames)
        product = tl.dot(values, kernel)
        if SEARCH:
            winner = tl.where(present[:, None] & (product > best), offset, winner)
        best = tl.where(winner == offset, product, best)
    tl.store(pooled + place, best.to(pooled.dtype.element_ty), wanted)
    if SEARCH:
        tl.store(winners + place, winner.to(tl.uint8), wanted)


@triton.jit
def _transpose_kernel(  # type: ignore[no-untyped-def]
    patches, sums, pooled, winners, tasks, clips, bands, frames, rows, columns, width,
    TALL: tl.constexpr, WIDE: tl.constexpr, WINDOWS: tl.constexpr, CHANNELS: tl.constexpr,
    TILES: tl.constexpr,
):  # fmt: skip
    clip, channel = tl.program_id(0).to(tl.int64), tl.arange(0, CHANNELS)
    total = tl.zeros((16, CHANNELS), tl.float32)
    for tile in range(TILES):
        window = (tl.program_id(1) * TILES + tile) * WINDOWS + tl.arange(0, WINDOWS)
        inside = window < rows * columns
        place = (((clip % clips) * rows * columns + window) * tasks + clip // clips) * width
        place, wanted = (
            place[:, None] + channel[None, :],
            inside[:, None] & (channel < width)[None, :],
        )
        gradient, winner = tl.load(pooled + place, wanted, 0.0), tl.load(winners + place, wanted, 0)
        for offset in tl.static_range(TALL * WIDE):
            row, column = (
                window // columns * TALL + offset // WIDE,
                window % columns * WIDE + offset % WIDE,
            )
            values, _ = _load_patches(patches, clip, row, column, inside, bands, frames)
            total += tl.dot(
                tl.trans(values), tl.where(winner == offset, gradient, tl.zeros_like(gradient))
            )
    own = (clip * tl.num_programs(1) + tl.program_id(1)) * 16 + tl.arange(0, 16)
    tl.store(sums + own[:, None] * width + channel[None, :], total, (channel < width)[None, :])


class _Pooling(NamedTuple):
    patches: Tensor
    winners: Tensor
    window: tuple[int, int]

    def programs(self, tiles: int) -> tuple[int, int]:
        clips, rows, columns, tasks, _ = self.winners.shape
        return tasks * clips, triton.cdiv(rows * columns, _WINDOWS * tiles)

    def launch(self, kernel: Any, tiles: int, weights: Tensor, pooled: Tensor, last: int) -> None:
        _, rows, columns, _, width = self.winners.shape
        sizes = *self.patches.shape[:4], rows, columns, width
        tile = *self.window, _WINDOWS, max(16, triton.next_power_of_2(width))
        kernel[self.programs(tiles)](
            self.patches, weights, pooled, self.winners, *sizes, *tile, last, enable_fp_fusion=True
        )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weights: Tensor, pooling: _Pooling, search: bool) -> Tensor:
        ctx.pooling, pooled = pooling, pooling.patches.new_empty(pooling.winners.shape)
        pooling.launch(_product_kernel, 1, weights.contiguous(), pooled, search)
        return pooled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Transpose.apply(gradient, ctx.pooling), None, None


class _Transpose(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gradient: Tensor, pooling: _Pooling) -> Tensor:
        ctx.pooling, (tasks, width) = pooling, gradient.shape[3:]
        sums = gradient.new_empty(*pooling.programs(_TILES), 16, width, dtype=torch.float32)
        pooling.launch(_transpose_kernel, _TILES, sums, gradient.contiguous(), _TILES)
        return sums.view(tasks, -1, 16, width).sum(1).to(gradient.dtype)

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, None]:
        return _Product.apply(weights, ctx.pooling, False), None


def pooled_product(
    patches: Tensor, weights: Tensor, window: tuple[int, int], ceil_mode: bool
) -> Tensor:
    """`(tasks, clips, bands, frames, 16)` by `(tasks, 16, width)`, max-pooled.

    Returns `(clips, pooled bands, pooled frames, tasks, width)`.
    """
    tasks, clips, bands, frames, _ = patches.shape
    size = [(n + (w - 1) * ceil_mode) // w for n, w in zip((bands, frames), window, strict=True)]
    winners = patches.new_empty(clips, *size, tasks, weights.shape[2], dtype=torch.uint8)
    return _Product.apply(weights, _Pooling(patches.contiguous(), winners, window), True)
