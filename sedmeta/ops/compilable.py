"""Functions that a pass may run through `torch.compile`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor
from torch.overrides import wrap_torch_function

COMPILABLE: set[Callable] = set()


def compilable[Function: Callable[..., Any]](function: Function) -> Function:
    """Show calls of `function` to `SharedOperations`. Its second argument must be a tensor."""

    def tensors(_: object, values: Tensor, *rest: object) -> tuple[Tensor]:
        return (values,)

    visible = wrap_torch_function(tensors)(function)
    COMPILABLE.add(visible)
    return cast(Function, visible)


@functools.cache
def compiled(function: Callable) -> Callable:
    """The compiled form of a `compilable` function."""
    return torch.compile(inspect.unwrap(function), dynamic=False)
