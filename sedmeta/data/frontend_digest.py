"""A digest of everything that decides a front end's features: settings, tensors and code."""

import copy
import dis
import enum
import functools
import hashlib
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np
import torch
from torch import nn

from sedmeta.audio.frontend import FrontEnd
from sedmeta.core.module_config import describe

_PLAIN_TYPES = (
    *(int, float, complex, str, bytes, slice, range, types.NoneType, types.EllipsisType),
    *(enum.Enum, PurePath, np.generic, np.dtype, torch.dtype),
)
_EMPTY_CELL = types.CellType()
_BOOKKEEPING = {*vars(nn.Module()), "_sedmeta_arguments"}
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def frontend_digest(frontend: FrontEnd, samples: int) -> str:
    """It is the same before and after `calibrate`, and in any process. Clips have `samples`."""
    digest, unused = hashlib.sha256(), _unused_buffers(frontend, samples)
    tensors = [
        *frontend.parameters(),  # a pretrained model may change under its name
        *(buffer for name, buffer in frontend.named_buffers() if name not in unused),
    ]
    for part in _Walk(type(frontend)).parts([describe(frontend), tensors, frontend]):
        digest.update(part.encode(errors="replace") + b"\0" if isinstance(part, str) else part)
    return digest.hexdigest()


class _WatchedBuffers(dict):
    """A layer's buffers, which remember which of them were asked for."""

    def __init__(self, buffers: dict) -> None:
        super().__init__(buffers)
        self.unused = set(buffers)

    def __getitem__(self, name: str) -> Any:
        self.unused.discard(name)
        return super().__getitem__(name)


@torch.no_grad()
def _unused_buffers(frontend: FrontEnd, samples: int) -> set[str]:
    """Those that making features does not read, such as the statistics that `calibrate` sets."""
    if type(frontend).calibrate is FrontEnd.calibrate or not list(frontend.buffers()):
        return set()
    trial, watched = copy.deepcopy(frontend).to("cpu", torch.float32).eval(), {}
    for name, layer in trial.named_modules():
        if isinstance(layer._buffers, dict):  # a scripted layer's are not, and all count
            layer._buffers = watched[name] = _WatchedBuffers(layer._buffers)
    trial.of_clips([torch.arange(samples, dtype=torch.float32).square().sin()], samples)
    return {f"{at}.{name}".lstrip(".") for at, own in watched.items() for name in own.unused}


class _Walk:
    """Goes through values and the user's code that they reach. Libraries count by name alone.

    Code is taken as it was loaded, so a notebook's counts too, and a comment or another class in
    the same file does not.
    """

    def __init__(self, frontend: type) -> None:
        self.packages = {cls.__module__.partition(".")[0] for cls in frontend.__mro__}
        self.seen: dict[int, object] = {}  # holding each object keeps its id from being used again

    def is_users(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if package in ("sedmeta", "torch", "builtins"):
            return False
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        return package in self.packages or bool(file and not file.startswith(_INSTALLED))

    def parts(self, value: Any) -> Iterator[str | memoryview]:
        if isinstance(value, _PLAIN_TYPES):
            yield repr(value)
        elif isinstance(value, torch.Tensor):
            # In one precision, whichever the model has been cast to.
            kind = torch.complex64 if value.is_complex() else torch.float32
            yield from self.parts(value.detach().to_dense().to("cpu", kind).numpy())
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (repr(value.shape), value.ravel().data)
        elif isinstance(value, set | frozenset):
            yield repr(sorted(repr(item) for item in value if isinstance(item, _PLAIN_TYPES)))
        elif isinstance(value, tuple) or id(value) not in self.seen:
            self.seen[id(value)] = value
            yield "("
            for inner in self._contents(value):
                yield from self.parts(inner)
            yield ")"

    def _contents(self, value: Any) -> list:
        match value:
            case list() | tuple():
                return list(value)
            case dict():
                return list(value.items())
            case types.CodeType():
                return [value.co_code, value.co_names, value.co_consts]
            case types.FunctionType() if self.is_users(value.__globals__.get("__name__")):
                return self._function_contents(value)
            case types.FunctionType() | types.BuiltinFunctionType() | np.ufunc():
                return [value.__name__, getattr(value, "__wrapped__", None)]
            case types.MethodType() | staticmethod() | classmethod():
                return [value.__func__]
            case property():
                return [value.fget]
            case functools.cached_property():
                return [value.func]
            case functools.partial():
                return [value.func, value.args, value.keywords]
            case type() if self.is_users(value.__module__):
                members = (item for item in vars(value).items() if _is_behaviour(*item))
                return [value.__qualname__, value.__bases__, *members]
            case type() | types.ModuleType():
                return [value.__name__]
            case nn.Module():
                own = {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING}
                return [type(value), *sorted(own.items()), *value.named_children()]
        is_open = self.is_users(type(value).__module__) or type(value) is types.SimpleNamespace
        state = getattr(value, "__dict__", {})
        return [type(value), state if is_open else state.get("__wrapped__")]

    def _function_contents(self, function: types.FunctionType) -> list:
        """Its code, and whatever that names: helpers and constants, also in other modules."""
        uses = sorted(set(_names_in(function.__code__)))
        names, scope = [name for _, name in uses], function.__globals__
        named = [scope.get(name) for operation, name in uses if operation == "LOAD_GLOBAL"]
        imported = (name for operation, name in uses if operation == "IMPORT_NAME")
        named += [sys.modules.get(name) for name in imported if self.is_users(name)]
        modules = set()
        for value in named:  # it grows as it goes
            if isinstance(value, types.ModuleType) and value not in modules:
                modules.add(value)
                if self.is_users(value.__name__):
                    named += [vars(value)[name] for name in names if name in vars(value)]
        cells = [cell.cell_contents for cell in function.__closure__ or () if cell != _EMPTY_CELL]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, *cells, *named]


def _is_behaviour(name: str, member: object) -> bool:
    """Not a class's line number, docstring or the like."""
    return callable(member) or not name.startswith("__")


def _names_in(code: types.CodeType) -> Iterator[tuple[str, str]]:
    """Each name, after the operation that uses it."""
    steps = dis.get_instructions(code)
    yield from ((step.opname, step.argval) for step in steps if step.opcode in dis.hasname)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
