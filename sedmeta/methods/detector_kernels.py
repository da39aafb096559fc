"""Which of a GPU's fast paths a detector's training step takes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from sedmeta.backbones.conv_stack import ConvStack
from sedmeta.ops.compiler import has_triton
from sedmeta.ops.fast_paths import FastPaths
from sedmeta.ops.operations import Kernels
from sedmeta.ops.recurrence import WIDEST_FUSED_GRU

STEPS_THAT_REPAY_COMPILING = 1000


def is_compilable(backbone: nn.Module) -> bool:
    """Whether it has layers that `torch.compile` is used on."""
    return any(isinstance(layer, ConvStack) for layer in backbone.modules())


def checked_kernels(
    step: Callable[[Kernels], Sequence[Tensor]],
    networks: nn.Module,
    fast_paths: FastPaths,
    compiles: bool,
    insists: bool,
) -> Kernels:
    """Those that apply to the `networks`, and with which `step` gives what it gives without.

    If the user `insists` that it `compiles`, that is tried on any device.
    """
    weight = next(networks.parameters())
    available = has_triton(weight.device)
    grus = (layer for layer in networks.modules() if isinstance(layer, nn.GRU))
    triton = (
        any(gru.bias and gru.hidden_size <= WIDEST_FUSED_GRU for gru in grus)
        and weight.dtype == torch.float32
        and fast_paths.check("triton", lambda fast: step(Kernels(triton=fast)), networks, available)
    )
    compiled = (compiles and is_compilable(networks)) and fast_paths.check(
        "compile", lambda fast: step(Kernels(fast, triton)), networks, available or insists
    )
    return Kernels(compiled, triton)
