"""Triton's kernels run in its interpreter, and `torch.compile` leaves a function as it is."""

import functools
import logging
import os
import sys

import torch
from torch.utils._pytree import tree_map_only

from tests.emulated_cuda.graphs import launch
from tests.emulated_cuda.machine import counts, fault, is_on_device, on_host, tensors_in


def _compile(function=None, **_):
    if function is None:
        return _compile

    @functools.wraps(function, updated=())
    def counted(*args, **kwargs):
        counts["compiled calls"] += 1
        return function(*args, **kwargs)

    return counted


def _interpret_triton():
    from triton.runtime.interpreter import InterpretedFunction

    interpret = InterpretedFunction.run

    def widened(tensor):  # the interpreter has no bfloat16 arithmetic
        return tensor.float() if tensor.dtype == torch.bfloat16 else tensor

    def kernel(function, args, kwargs):
        counts["Triton launches"] += 1
        wide = tree_map_only(torch.Tensor, widened, args)
        interpret(function, *wide, **kwargs)
        for held, fresh in zip(tensors_in(args), tensors_in(wide), strict=True):
            held.data.copy_(fresh)

    def run(function, *args, **kwargs):
        if not all(map(is_on_device, tensors_in(args))):
            fault("a Triton kernel got a host tensor")
        with torch._C._DisableTorchDispatch():
            launch(functools.partial(kernel, function, on_host(args), kwargs), [])

    InterpretedFunction.run = run


def emulate_compilers():
    if os.environ.get("TRITON_INTERPRET") == "1":
        sys.modules.pop("triton", None)
        _interpret_triton()
    else:
        sys.modules["triton"] = None
        logging.getLogger("torch.utils.flop_counter").disabled = True  # it warns of that
    torch.compile = _compile
