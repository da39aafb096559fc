"""3x3 convolutions in float32 by Winograd's tiles, with derivatives of any order."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta.ops.cpu.launch import LANES, Form, channels_last, kernels_take, launch
from sedmeta.ops.precision import compute_dtype, full_precision

_ALONG_ONE_AXIS = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
_TAPS_TO_POINTS = torch.kron(*[torch.tensor(_ALONG_ONE_AXIS, device="cpu")] * 2).div(24**2).float()
_FEWEST_TILES = 48  # that repay the transform of the weights
_FEWEST_TILES_TO_A_THREAD = 16
_TILES_TO_A_BLOCK = 64
_SKEW = 16  # floats that keep a matrix's rows off the same few sets of the cache


def keeps_size(stride: Any, padding: Any, dilation: Any) -> bool:
    """Whether a 3x3 convolution has a margin of one, and no gaps."""
    ones = 1, (1, 1), [1, 1]
    return stride in ones and dilation in ones and padding in (*ones, "same")


def conv2d(
    maps: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """As `torch.conv2d`."""
    if not (keeps_size(stride, padding, dilation) and _tiles_pay(maps, weight, groups)):
        return torch.conv2d(maps, weight, bias, stride, padding, dilation, groups)
    maps = _Convolve.apply(maps, weight, groups)
    return maps if bias is None else maps + bias[:, None, None]


def _tiles(maps: Tensor) -> int:
    return len(maps) * math.prod(-(-size // 4) for size in maps.shape[2:])


def _tiles_pay(maps: Tensor, weight: Tensor, groups: int) -> bool:
    """In bfloat16 PyTorch is quick as it is, and the transforms would lose too many bits."""
    return (
        kernels_take(maps)
        and maps.dim() == 4
        and weight.is_cpu
        and compute_dtype(maps) == maps.dtype == weight.dtype == torch.float32
        and weight.shape[1:] == (maps.shape[1] / groups, 3, 3)
        and weight.shape[1] % LANES == len(weight) % (groups * LANES) == 0
        and _FEWEST_TILES <= _tiles(maps) <= maps.numel() // maps.shape[1] // 6
    )


def _slices(maps: Tensor, groups: int) -> int:
    """Into how many a group's tiles are cut, so that every thread has the same work."""
    threads = torch.get_num_threads()
    return min(threads // math.gcd(threads, groups), _tiles(maps) // _FEWEST_TILES_TO_A_THREAD)


def _run(name: str, maps: Tensor, other: Tensor, result: Tensor, groups: int, outputs: int) -> None:
    (clips, channels, height, width), most = maps.shape, _TILES_TO_A_BLOCK
    inputs, pieces = channels // groups, groups * _slices(maps, groups)
    room = most * max(inputs, outputs) + _SKEW
    arrays = channels_last(maps), other, result, torch.empty(pieces, 3, 36, room)
    sizes = clips, height, width, groups, inputs, outputs, outputs + _SKEW, most, room
    launch(f"tile_kernels.{name}", Form(), *arrays, *sizes, pieces=pieces)


def _back_to_maps(above: Tensor, weight: Tensor, groups: int) -> Tensor:
    turned = weight.unflatten(0, (groups, -1)).transpose(1, 2).flip(3, 4).flatten(0, 1)
    return _Convolve.apply(above, turned, groups)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, groups: int) -> Tensor:
        ctx.groups, outputs = groups, len(weight) // groups
        ctx.save_for_backward(maps, weight)
        taps = F.pad(weight.reshape(groups, outputs, -1, 9).transpose(1, 3), (0, _SKEW))
        with full_precision(maps.device):
            points = _TAPS_TO_POINTS.expand(groups, -1, -1).bmm(taps.flatten(2))
        shape = len(maps), len(weight), *maps.shape[2:]
        result = torch.empty(shape, memory_format=torch.channels_last)
        _run("convolve", maps, points, result, groups, outputs)
        return result

    @staticmethod
    def backward(ctx: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        (maps, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        above = above.contiguous(memory_format=torch.channels_last)
        of_maps = _back_to_maps(above, weight, ctx.groups) if wanted[0] else None
        return of_maps, _Correlate.apply(maps, above, ctx.groups) if wanted[1] else None, None


class _Correlate(torch.autograd.Function):
    """The weight's gradient, from the input and the output's gradient."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, above: Tensor, groups: int) -> Tensor:
        ctx.groups, inputs, outputs = groups, maps.shape[1] // groups, above.shape[1] // groups
        ctx.save_for_backward(maps, above)
        sums = torch.empty(groups * _slices(maps, groups), 36, inputs * outputs)
        _run("correlate", maps, channels_last(above), sums, groups, outputs)
        with full_precision(maps.device):
            taps = _TAPS_TO_POINTS.T.expand(len(sums), -1, -1).bmm(sums)
        taps = taps.view(groups, -1, 9, inputs, outputs).sum(1)
        return taps.transpose(1, 3).reshape(-1, inputs, 3, 3)

    @staticmethod
    def backward(ctx: Any, weight: Tensor) -> tuple[Tensor | None, ...]:
        (maps, above), wanted = ctx.saved_tensors, ctx.needs_input_grad
        of_maps = _back_to_maps(above, weight, ctx.groups) if wanted[0] else None
        return of_maps, _Convolve.apply(maps, weight, ctx.groups) if wanted[1] else None, None
