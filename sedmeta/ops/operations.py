"""The kernels with which any backbone runs, outside MAML's inner loop."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from sedmeta.ops.batch_norm import shared_batch_norm
from sedmeta.ops.channels_last import call_channels_last
from sedmeta.ops.compilable import COMPILABLE, compiled
from sedmeta.ops.devices import exact_float32
from sedmeta.ops.precision import call_in_full_precision, full_precision
from sedmeta.ops.recurrence import WIDEST_FUSED_GRU, fast_gru, is_plain_gru, recur_on_cpu
from sedmeta.ops.unrolled import CELLS, unrolled_call


class Kernels(NamedTuple):
    """The fast paths that have passed their checks."""

    compiled: bool = False  # the built-in backbones' convolutions
    triton: bool = False  # a GRU's loops


PLAIN_KERNELS = Kernels()


class SharedOperations(TorchFunctionMode):
    """Shares batch statistics between ranks, and picks the fastest kernels that a pass allows.

    Args:
        second_order: The pass will be differentiated twice.
        kernels: Which of a GPU's fast paths it may take.
    """

    def __init__(self, second_order: bool = False, kernels: Kernels = PLAIN_KERNELS) -> None:
        super().__init__()
        self.second_order, self.kernels = second_order, kernels

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if func is F.batch_norm:
            func = shared_batch_norm
        elif func in COMPILABLE and self.second_order:
            # In bfloat16 so many ReLUs land on their other side that the Hessian is a fifth out,
            # and in TF32 a twentieth.
            with full_precision(args[1].device), exact_float32():
                return func(*args)
        elif func in COMPILABLE and self.kernels.compiled:
            func = compiled(func)
        elif func in CELLS:
            return self._recurrent(func, args)
        return call_channels_last(func, args, kwargs or {}, self.second_order)

    def _recurrent(self, func: Callable, args: tuple) -> Any:
        if args[0].is_cpu:
            return recur_on_cpu(func, args)
        if self.kernels.triton and not self.second_order and _fits_triton(func, args):
            from sedmeta.ops.fused_recurrence import TRITON_LOOPS

            return call_in_full_precision(partial(fast_gru, loops=TRITON_LOOPS), args)
        training = args[6 if isinstance(args[3], bool) else 7]
        if self.second_order or (not training and torch.is_grad_enabled()):
            return unrolled_call(func, args)
        # Any autocast runs cuDNN's kernels in float16, where unscaled gradients underflow.
        return call_in_full_precision(func, args)


def _fits_triton(kernel: Callable, arguments: tuple) -> bool:
    if not is_plain_gru(kernel, arguments):
        return False
    weight = arguments[2][1]
    return weight.dtype == torch.float32 and weight.shape[1] <= WIDEST_FUSED_GRU
