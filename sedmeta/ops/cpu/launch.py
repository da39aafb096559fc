"""When the kernels are used, and how tensors reach them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import torch
from torch import Tensor

from sedmeta.ops.precision import compute_dtype

_FEWEST_VALUES = 16_384  # below that, a launch costs more than it saves
_PARTS_TO_A_THREAD = 4  # each has its own sums, which keeps them short
_allowed = ContextVar("cpu_kernels", default=False)


NO_BYTES = torch.empty(0, dtype=torch.uint8, device="cpu")


class Form(NamedTuple):
    """What a kernel is compiled for."""

    tall: int = 1  # the pool window
    wide: int = 1
    maximum: bool = False  # and not the average
    gated: bool = False  # in place of a ReLU
    masked: bool = False
    first_pass: bool = False  # of a kernel that has two


@contextmanager
def cpu_kernels(allowed: bool = True) -> Iterator[None]:
    """Allow the kernels for a while. Loading them takes longer than one short prediction."""
    before = _allowed.get()
    _allowed.set(allowed and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512"))
    try:
        yield
    finally:
        _allowed.set(before)


def kernels_take(values: Tensor) -> bool:
    """Whether work on `values` goes to the kernels."""
    return (
        values.is_cpu
        and not torch.compiler.is_compiling()
        and _allowed.get()
        and values.numel() >= _FEWEST_VALUES
        and (values.dtype in (torch.float32, torch.int64) or torch.is_autocast_enabled("cpu"))
        and compute_dtype(values) not in (torch.float16, torch.float64)
        and torch.get_default_dtype() == torch.float32
        and not torch._C._are_functorch_transforms_active()
    )


def parts() -> int:
    """Into how many pieces a kernel cuts its work."""
    return _PARTS_TO_A_THREAD * torch.get_num_threads()


def launch(name: str, form: Form, *arguments: Tensor | int) -> None:
    """Run the kernel `module.function`. It sees each tensor as its bare memory."""
    from sedmeta.ops.cpu.compiling import run_kernel

    run_kernel(name, form, parts(), arguments)
