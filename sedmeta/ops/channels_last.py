"""Users' convolutions in the quicker memory layout, without a change to their code."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def call_channels_last(func: Callable, args: tuple, kwargs: dict) -> Any:
    """`func(*args, **kwargs)`, from within a `TorchFunctionMode`.

    Not for a pass that is differentiated twice: that mixes the layouts, and takes twice as long.
    """
    if func is torch.conv2d and len(args) > 1:
        args = args[0], args[1].to(memory_format=torch.channels_last), *args[2:]
    elif func is Tensor.view:
        with contextlib.suppress(RuntimeError):
            return func(*args, **kwargs)
        args = args[0].contiguous(), *args[1:]  # as the module's author expects it to be
    return func(*args, **kwargs)
