"""Keeping chosen operations out of mixed precision."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only


def full_precision(device: torch.device) -> torch.autocast:
    """Within this, autocast is off."""
    return torch.autocast(device.type, enabled=False)


def widened(values: Tensor) -> Tensor:
    """Half precision as float32; float32 and float64 as they are."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def call_in_full_precision(kernel: Callable, arguments: tuple) -> Any:
    """`kernel(*arguments)` outside autocast, with all half-precision tensors widened."""
    wide = tree_map_only(Tensor, lambda x: widened(x) if x.is_floating_point() else x, arguments)
    with full_precision(arguments[0].device):
        return kernel(*wide)


def compute_dtype(values: Tensor) -> torch.dtype:
    """The type in which a convolution of `values` would run."""
    device = values.device.type
    mixed = torch.is_autocast_enabled(device) and values.dtype != torch.float64
    return torch.get_autocast_dtype(device) if mixed else values.dtype


def differentiate(
    loss: Tensor, weights: Sequence[Tensor], create_graph: bool = False
) -> Sequence[Tensor]:
    """Gradients, zero for unused weights. Each operation keeps its forward precision."""
    with full_precision(loss.device):
        return torch.autograd.grad(loss, weights, create_graph=create_graph, materialize_grads=True)


def has_fast_bfloat16(device_type: str) -> bool:
    """Emulating it is slower than float32."""
    if device_type == "cpu":
        return torch.cpu._is_avx512_bf16_supported()
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
