"""The kernels with which any backbone runs, outside MAML's inner loop."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from sedmeta.backbones.batch_norm import shared_batch_norm
from sedmeta.backbones.channels_last import call_channels_last
from sedmeta.backbones.conv_stack import run_blocks
from sedmeta.backbones.fast_gru import fast_gru
from sedmeta.backbones.precision import full_precision
from sedmeta.backbones.unrolled import CELLS, unrolled_call


@functools.cache
def _compiled_blocks() -> Callable:
    return torch.compile(inspect.unwrap(run_blocks), dynamic=False)


class SharedOperations(TorchFunctionMode):
    """Shares batch statistics between ranks, and picks the fastest kernels that a pass allows.

    Args:
        second_order: The pass will be differentiated twice.
        compiled: Compile the built-in backbones' convolutions.
    """

    def __init__(self, second_order: bool = False, compiled: bool = False) -> None:
        super().__init__()
        self.second_order, self.compiled = second_order, compiled

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if func is F.batch_norm:
            func = shared_batch_norm
        elif func is run_blocks and self.second_order:
            # In bfloat16 so many ReLUs land on their other side that the Hessian is a fifth out.
            with full_precision(args[1].device):
                return func(*args)
        elif func is run_blocks and self.compiled:
            func = _compiled_blocks()
        elif func in CELLS:
            return self._recurrent(func, args)
        return call_channels_last(func, args, kwargs or {})

    def _recurrent(self, func: Callable, args: tuple) -> Any:
        is_padded = isinstance(args[3], bool)
        training = args[6 if is_padded else 7]
        if self.second_order or (args[0].is_cuda and not training and torch.is_grad_enabled()):
            return unrolled_call(func, args)
        if func is torch.gru and args[0].is_cpu and is_padded and args[3]:
            return fast_gru(*args)
        return func(*args)
