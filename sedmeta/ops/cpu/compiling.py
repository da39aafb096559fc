"""Compiling a kernel for one form of its work, and running it on torch's threads.

A window is a few values wide, so only a kernel that knows its size is quick. Numba's own threads
would compete with torch's, and end any process that is forked after they have started.
"""

import ctypes
import functools
import hashlib
import importlib
import pickle
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import binding, ir
from numba.core import types
from numba.extending import intrinsic

from sedmeta.ops.cpu.launch import LANES

_SIGNATURE = types.void(types.CPointer(types.int64))
_EXAMPLES = {
    torch.float32: np.float32(0),
    torch.bfloat16: np.int16(0),
    torch.uint8: np.uint8(0),
    torch.int64: np.uint64(0),
    None: np.int64(0),
}
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_PROCESSOR = LANES, binding.get_host_cpu_features().flatten()

_on_each_thread = ctypes.CDLL(torch._C.__file__).GOMP_parallel  # of the OpenMP that torch links
_on_each_thread.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint


@intrinsic
def _next_part(_: Any, table: Any) -> Any:
    """The table's first entry, which then grows by one. No two threads get the same."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], ir.IntType(64)(1), "monotonic")

    return types.int64(table), emit


@intrinsic
def _unpacked(_: Any, table: Any, examples: Any) -> Any:
    """Each entry from the third on: a whole number, or a pointer to values like its example."""
    result = types.Tuple([own if own == types.int64 else types.CPointer(own) for own in examples])

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        entries = []
        for index, kind in enumerate(result, 2):
            entry = builder.load(builder.gep(values[0], [ir.IntType(64)(index)]))
            pointer = kind != types.int64
            entries.append(
                builder.inttoptr(entry, context.get_value_type(kind)) if pointer else entry
            )
        return context.make_tuple(builder, result, entries)

    return result(table, examples), emit


@functools.cache
def _compiled(name: str, form: Any, dtypes: tuple[torch.dtype | None, ...]) -> Any:
    module, function = name.split(".")
    kernel = getattr(importlib.import_module(f"{__package__}.{module}"), function)
    examples = tuple(_EXAMPLES[dtype] for dtype in dtypes)

    def run(table: Any) -> None:
        part = _next_part(table)  # Numba cannot type a walrus in the loop's test
        while part < table[1]:
            kernel((part, table[1]), form, *_unpacked(table, examples))
            part = _next_part(table)

    # The name is that of its file in the cache, which sees no change to other modules by itself.
    # Processes that write one file at once, as a cluster's may, then write the same code.
    digest = hashlib.sha256(_SOURCE + repr((name, form, dtypes, _PROCESSOR)).encode()).hexdigest()
    run.__qualname__ = f"{function}_{digest[:16]}"
    build = functools.partial(numba.cfunc, _SIGNATURE, error_model="numpy")
    try:
        return build(cache=True)(run)
    except RuntimeError, OSError, EOFError, pickle.UnpicklingError:
        return build()(run)  # no folder can be written, the disk is full, or a file is damaged


def run_kernel(name: str, form: Any, parts: int, arguments: tuple) -> None:
    """Call `kernel((part, parts), form, *arguments)` for each part."""
    dtypes = tuple([None if type(own) is int else own.dtype for own in arguments])
    entries = [own if type(own) is int else own.data_ptr() for own in arguments]
    table = (ctypes.c_int64 * (2 + len(entries)))(0, parts, *entries)
    _on_each_thread(_compiled(name, form, dtypes).address, table, torch.get_num_threads(), 0)
