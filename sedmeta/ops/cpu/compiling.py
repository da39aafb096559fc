"""Compiling a kernel for one form of its work, and running it on several threads.

A window is a few values wide, so only a kernel that knows its size is quick. Numba's parallel
loops are slow to compile, and so there is just one, which calls any kernel by its address.
"""

import functools
import hashlib
import importlib
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

_SIGNATURE = types.void(types.intp, types.intp, types.CPointer(types.int64))
_EXAMPLES = {
    torch.float32: np.float32(0),
    torch.bfloat16: np.int16(0),
    torch.uint8: np.uint8(0),
    torch.int64: np.uint64(0),
    None: np.int64(0),
}
_KERNEL_FILES = [
    Path(__file__),
    *Path(__file__).parent.glob("*_kernels.py"),
    Path(__file__).with_name("lanes.py"),
]
_SOURCE = b"".join(path.read_bytes() for path in sorted(_KERNEL_FILES))


@intrinsic
def _unpacked(_: Any, table: Any, examples: Any) -> Any:
    """Each entry as a whole number, or as a pointer to values like its example."""
    result = types.Tuple([own if own == types.int64 else types.CPointer(own) for own in examples])

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        entries = []
        for index, kind in enumerate(result):
            entry = builder.load(builder.gep(values[0], [ir.IntType(64)(index)]))
            pointer = kind != types.int64
            entries.append(
                builder.inttoptr(entry, context.get_value_type(kind)) if pointer else entry
            )
        return context.make_tuple(builder, result, entries)

    return result(table, examples), emit


@intrinsic
def _call(_: Any, address: Any, part: Any, parts: Any, table: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [own.type for own in values[1:]])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])

    return types.void(*[types.intp] * 4), emit


@numba.njit(parallel=True, cache=True)
def _in_parallel(address: int, parts: int, table: Any) -> None:
    entries = table.ctypes.data
    for part in numba.prange(parts):
        _call(address, part, parts, entries)


@functools.cache
def _compiled(name: str, form: Any, dtypes: tuple[torch.dtype | None, ...]) -> Any:
    module, function = name.split(".")
    kernel = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    examples = tuple(_EXAMPLES[dtype] for dtype in dtypes)

    def run(part: int, parts: int, table: Any) -> None:
        kernel((part, parts), form, *_unpacked(table, examples))

    # The name is that of its file in the cache, which sees no change to other modules by itself.
    digest = hashlib.sha256(_SOURCE + repr((form, dtypes)).encode()).hexdigest()
    run.__qualname__ = f"{function}_{digest[:16]}"
    return numba.cfunc(_SIGNATURE, cache=True, error_model="numpy")(run)


def run_kernel(name: str, form: Any, parts: int, arguments: tuple) -> None:
    """Call `kernel((part, parts), form, *arguments)` for each part, on torch's threads."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:  # Numba's start resets OpenMP, which the two share
        torch.set_num_threads(threads)
    dtypes = tuple([None if type(own) is int else own.dtype for own in arguments])
    table = np.array([own if type(own) is int else own.data_ptr() for own in arguments], np.int64)
    _in_parallel(_compiled(name, form, dtypes).address, parts, table)
