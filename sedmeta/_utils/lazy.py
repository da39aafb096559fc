"""Importing torch only where it is needed, and then quickly."""

import atexit
import gc
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


def lazy_exports(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`. `homes` gives each name's module, relative to the package."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return load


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
