"""Importing torch quickly."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Hides all objects so far from the garbage collector, so only for a process of our own.

    Torch and Lightning bring a million that never die. Walking them again and again, and once
    more at exit, takes over a third of a short command's time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@atexit.register
def _let_triton_end_cleanly() -> None:
    """Its bindings list every object that outlives them, in two dozen lines."""
    if "triton" in sys.modules:
        gc.unfreeze()
