"""Users' convolutions in the quicker memory layout, without a change to their code."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sedmeta.ops.cpu.convolution import conv2d


def call_channels_last(func: Callable, args: tuple, kwargs: dict, second_order: bool) -> Any:
    """`func(*args, **kwargs)`, from within a `TorchFunctionMode`.

    At `second_order`, PyTorch's convolutions would mix the layouts and take twice as long. They
    are left alone, but a CPU's kernels still give their maps with the channels last.
    """
    if func is torch.conv2d and len(args) > 1:
        weight = args[1] if second_order else args[1].to(memory_format=torch.channels_last)
        return conv2d(args[0], weight, *args[2:], **kwargs)
    if func is Tensor.view:
        with contextlib.suppress(RuntimeError):
            return func(*args, **kwargs)
        args = args[0].contiguous(), *args[1:]  # as the module's author expects it to be
    return func(*args, **kwargs)
