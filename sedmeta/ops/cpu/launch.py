"""When the kernels are used, and how tensors reach them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sedmeta.ops.precision import compute_dtype

_FEWEST_VALUES = 16_384  # below that, a launch costs more than it saves
_PARTS_TO_A_THREAD = 4  # each has its own sums, which keeps them short
_INSTRUCTIONS = torch.backends.cpu.get_cpu_capability()
_HAS_KERNELS = (
    sys.platform == "linux"
    and _INSTRUCTIONS in ("AVX2", "AVX512")
    and torch.backends.openmp.is_available()
)
_allowed = ContextVar("cpu_kernels", default=False)

LANES = 16 if _INSTRUCTIONS == "AVX512" else 8  # floats in a vector register
NO_BYTES = torch.empty(0, dtype=torch.uint8, device="cpu")


class Form(NamedTuple):
    """What a kernel is compiled for."""

    ragged: bool = False  # the channels do not fill their last vector
    tall: int = 1  # the pool window
    wide: int = 1
    maximum: bool = False  # and not the average
    gated: bool = False  # in place of a ReLU
    masked: bool = False
    first_pass: bool = False  # of a kernel that has two

    @classmethod
    def of(cls, channels: int, *rest: Any) -> Form:
        """For so many channels."""
        return cls(channels % LANES > 0, *rest)


@contextmanager
def cpu_kernels(allowed: bool = True) -> Iterator[None]:
    """Allow the kernels for a while. Loading them takes longer than one short prediction."""
    before = _allowed.get()
    _allowed.set(allowed and _HAS_KERNELS and torch.get_default_device().type == "cpu")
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
        # Activation checkpointing repeats the pass later, when its layers are no longer fused.
        and torch._C._autograd._top_saved_tensors_default_hooks(True) is None
    )


def channels_last(maps: Tensor) -> Tensor:
    """`(clips, channels, height, width)` as `(clips, height, width, channels)`, in that order."""
    return maps.permute(0, 2, 3, 1).contiguous()


def parts() -> int:
    """Into how many pieces a kernel cuts its work."""
    return _PARTS_TO_A_THREAD * torch.get_num_threads()


def launch(name: str, form: Form, *arguments: Tensor | int, pieces: int = 0) -> None:
    """Run `module.function` in `pieces`, or `parts()`. It sees tensors as bare memory."""
    from sedmeta.ops.cpu.compiling import run_kernel

    run_kernel(name, form, pieces or parts(), arguments)
