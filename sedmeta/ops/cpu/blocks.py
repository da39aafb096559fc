"""Blocks of stock layers, ours or a user's, through the fused kernels."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch._C import DisableTorchFunction
from torch.nn.modules.module import _has_any_global_hook
from torch.nn.modules.utils import _pair

from sedmeta.ops.cpu.convolution import conv2d, keeps_size
from sedmeta.ops.cpu.first_block import first_block, patch_moments, with_margin
from sedmeta.ops.cpu.launch import kernels_take
from sedmeta.ops.cpu.norm_block import Statistics, map_moments, norm_block
from sedmeta.ops.cpu.pooling import Pooling
from sedmeta.ops.precision import compute_dtype, full_precision
from sedmeta.ops.ranks import shares_statistics
from sedmeta.ops.tape import tape_is_running, taped

_in_episode = ContextVar("in_episode", default=False)


def is_stock(layer: nn.Module | None, *kinds: type) -> bool:
    """Whether the layer is of one of these very classes, and nothing watches or replaces it."""
    return (
        layer is not None
        and type(layer) in kinds
        and "forward" not in vars(layer)
        and not (layer._forward_hooks or layer._forward_pre_hooks)
        and not (layer._backward_hooks or layer._backward_pre_hooks)
        and not _has_any_global_hook()
    )


def can_fuse(maps: Tensor, norm: Any, pooling: Pooling, gate: nn.Module | None = None) -> bool:
    """Whether `conv_block` takes this input, batch norm, pooling and gate."""
    return (
        kernels_take(maps)
        and maps.dim() == 4
        and pooling.is_supported
        and is_stock(norm, nn.BatchNorm2d)
        and (gate is None or is_stock(gate, nn.Conv2d))
        and norm.affine
        and norm.bias is not None
        and norm.weight.dtype == torch.float32
        and norm.momentum is not None
        and (_in_episode.get() or not norm.training or not shares_statistics())
    )


def _statistics(norm: Any, moments: Callable[[], tuple[Tensor, Tensor]], count: int) -> Statistics:
    """Those that the layer would use. Its running ones move as they would."""
    if not norm.training and norm.running_mean is not None:
        return Statistics(norm.running_mean, norm.running_var, norm.eps, False)
    if _in_episode.get() and tape_is_running():
        return Statistics(*taped(moments), norm.eps, False)
    mean, variance = moments()
    if norm.training and norm.track_running_stats:
        norm.num_batches_tracked.add_(1)
        norm.running_mean.lerp_(mean.detach(), norm.momentum)
        norm.running_var.lerp_(variance.detach() * (count / max(1, count - 1)), norm.momentum)
    return Statistics(mean, variance, norm.eps, True)


def _is_plain(conv: Any) -> bool:
    return is_stock(conv, nn.Conv2d) and conv.padding_mode == "zeros"


def convolve(conv: Any, maps: Tensor) -> Tensor:
    """`conv(maps)`, by the kernels where they take it."""
    if not (kernels_take(maps) and _is_plain(conv)):
        return conv(maps)
    return conv2d(
        maps, conv.weight, conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups
    )


def conv_block(
    maps: Tensor, conv: Any, norm: Any, pooling: Pooling, gate: nn.Conv2d | None = None
) -> Tensor:
    """The layers in turn, on `(clips, channels, height, width)`.

    If the width runs slower in memory than the height, the work is done on the transpose, and so
    the result lies that way too.
    """
    of_gate: Any = () if gate is None else (gate.weight, gate.bias)
    if not _is_plain(conv):
        return _from_maps(conv(maps), None, norm, pooling, of_gate)
    with DisableTorchFunction():  # the modes have nothing to add, and cost time
        weight, geometry = conv.weight, [conv.stride, conv.padding, conv.dilation]
        if is_transposed := maps.stride(2) < maps.stride(3):
            maps, weight, pooling = maps.mT, weight.mT, pooling.transposed()
            geometry = [own if isinstance(own, str) else own[::-1] for own in geometry]
        if (
            (maps.shape[1], *weight.shape[1:]) == (1, 1, 3, 3)
            and keeps_size(*geometry)
            and not maps.requires_grad
        ):
            pooled = _from_patches(maps, weight.flatten(1), conv.bias, norm, pooling, of_gate)
        else:
            weight = weight.to(compute_dtype(maps), memory_format=torch.channels_last)
            stride, padding, dilation = geometry
            maps = conv2d(maps, weight, None, stride, padding, dilation, conv.groups)
            pooled = _from_maps(maps, conv.bias, norm, pooling, of_gate)
    return pooled.mT if is_transposed else pooled


def _from_maps(
    maps: Tensor, bias: Tensor | None, norm: Any, pooling: Pooling, of_gate: Any
) -> Tensor:
    """The convolution has left out its `bias`, which batch norm adds for nothing."""

    def moments() -> tuple[Tensor, Tensor]:
        mean, variance = map_moments(maps)
        return mean if bias is None else mean + bias.detach(), variance

    statistics, shift = _statistics(norm, moments, maps.numel() // maps.shape[1]), norm.bias
    if bias is not None:
        mean, variance, eps, are_own = statistics
        slope = 0 if are_own else norm.weight * (variance + eps).rsqrt()
        shift = shift + slope * (bias - bias.detach())
        statistics = statistics._replace(mean=mean - bias.detach())
    return norm_block(maps, statistics, pooling, norm.weight, shift, *of_gate)


def _from_patches(
    maps: Tensor, taps: Tensor, bias: Tensor | None, norm: Any, pooling: Pooling, of_gate: Any
) -> Tensor:
    padded, offset = with_margin(maps.transpose(0, 1)), 0 if bias is None else bias

    def moments() -> tuple[Tensor, Tensor]:
        (mean,), (covariance,) = patch_moments(padded)
        return (taps @ mean)[:, 0] + offset, (taps @ covariance * taps).sum(1)

    with full_precision(maps.device):
        mean, variance, eps, _ = _statistics(norm, moments, maps.numel())
    scale = norm.weight * (variance + eps).rsqrt()
    shift = norm.bias + scale * (offset - mean)
    return first_block(padded, (taps * scale[:, None])[None], shift[None], pooling, *of_gate)


def _pooling_of(layer: Any) -> Pooling | None:
    if not is_stock(layer, nn.MaxPool2d, nn.AvgPool2d):
        return None
    window, maximum = _pair(layer.kernel_size), isinstance(layer, nn.MaxPool2d)
    is_plain = (
        _pair(layer.dilation) == (1, 1) and not layer.return_indices
        if maximum
        else layer.divisor_override is None
    )
    tiles = _pair(layer.stride) == window and _pair(layer.padding) == (0, 0)
    return (
        Pooling(window, maximum, layer.ceil_mode)
        if is_plain and tiles and len(window) == 2
        else None
    )


def _after_the_norm(first: Any = None, second: Any = None) -> tuple[Pooling, int] | None:
    """What the next layers do, if the kernels can do it, and how many of them that covers."""
    if is_stock(first, nn.ReLU):
        pooling = _pooling_of(second)
        return (pooling, 2) if pooling else (Pooling(), 1)
    pooling = _pooling_of(first)
    return (pooling, 2) if pooling and pooling.maximum and is_stock(second, nn.ReLU) else None


class _Fused(functools.partial):
    """The `forward` that a sequence has for a while."""


def _flattened(layers: Iterable[nn.Module]) -> Iterator[nn.Module]:
    for layer in layers:
        if isinstance(forward := vars(layer).get("forward"), _Fused):
            yield from forward.args[0]
        elif is_stock(layer, nn.Sequential):
            yield from _flattened(layer)  # type: ignore[arg-type]
        else:
            yield layer


def run_layers(layers: Iterable[nn.Module], maps: Any) -> Any:
    """As `nn.Sequential`. Each run of convolution, batch norm, ReLU and pooling is fused."""
    return _run(list(_flattened(layers)), maps)


def _run(layers: Sequence[nn.Module], maps: Any) -> Any:
    while layers:
        after = type(layers[0]) is nn.Conv2d and _after_the_norm(*layers[2:4])
        if after and can_fuse(maps, layers[1], after[0]):
            maps, layers = conv_block(maps, layers[0], layers[1], after[0]), layers[2 + after[1] :]
        else:
            maps, layers = layers[0](maps), layers[1:]
    return maps


@contextmanager
def fusing_sequences(module: nn.Module, inputs: Tensor, in_episode: bool = False) -> Iterator[None]:
    """Within this, each `nn.Sequential` in `module` goes through `run_layers`.

    `in_episode`, batch norm obeys a tape, and no rank shares its statistics.
    """
    sequences = {
        own: list(_flattened([own]))
        for own in (module.modules() if kernels_take(inputs) else ())
        if is_stock(own, nn.Sequential)
    }
    for own, layers in sequences.items():
        vars(own)["forward"] = _Fused(_run, layers)
    token = _in_episode.set(in_episode)
    try:
        yield
    finally:
        _in_episode.reset(token)
        for own in sequences:
            del vars(own)["forward"]
