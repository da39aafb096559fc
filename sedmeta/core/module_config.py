"""A module's class and constructor arguments as plain data, so that a checkpoint can rebuild it."""

import contextlib
import functools
import importlib
import inspect
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import nn

from sedmeta.core.errors import SedmetaError, require

ModuleConfig = dict[str, Any]
"""A `class_path` and its `init_args`, as in a preset."""
TRUSTED_MODULES = ("sedmeta", "torch.nn")
UNRECORDED = "unrecorded"
"""Stands for an optimiser or scheduler that is not torch's own with plain arguments."""
_FACTORIES = ("optimizer", "scheduler")
_OPTIM_MODULES = {"torch.optim": torch.optim, "torch.optim.lr_scheduler": torch.optim.lr_scheduler}
_CHANGING = re.compile("_|training$|track_running_stats$")


def _remember(instance: object, constructor: Callable, *args: Any, **kwargs: Any) -> None:
    bound = inspect.signature(constructor).bind(instance, *args, **kwargs)
    bound.apply_defaults()
    arguments, unnamed = {}, ()
    for name, value in list(bound.arguments.items())[1:]:
        kind = bound.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(value)
        elif kind is inspect.Parameter.VAR_POSITIONAL:
            unnamed = value
        else:
            arguments[name] = value
    if unnamed:  # as in `__init__(self, *args, **kwargs)`, which hands them to its base class
        inherited = vars(instance).get("_sedmeta_arguments")
        arguments = None if inherited is None else inherited | arguments
    vars(instance)["_sedmeta_arguments"] = arguments


class RecordsArguments:
    """A mixin for classes whose instances remember the arguments that they were made with.

    Each subclass's `__init__` records its own after it returns, so the outermost one counts.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if (constructor := vars(cls).get("__init__")) is None:
            return

        @functools.wraps(constructor)
        def recording(self: object, *args: Any, **kwargs: Any) -> None:
            constructor(self, *args, **kwargs)
            _remember(self, constructor, *args, **kwargs)

        cls.__init__ = recording  # type: ignore[method-assign]


def build[Built](cls: type[Built], /, *args: Any, **kwargs: Any) -> Built:
    """`cls(*args, **kwargs)`, with the arguments kept for the checkpoint."""
    instance = cls(*args, **kwargs)
    _remember(instance, cls.__init__, *args, **kwargs)
    require(
        vars(instance)["_sedmeta_arguments"] is not None,
        f"A checkpoint holds only named arguments. Wrap {cls.__name__} in a class of your own.",
    )
    return instance


def describe(instance: object) -> ModuleConfig:
    """The `class_path` and `init_args` that make `instance` again."""
    cls = type(instance)
    arguments = vars(instance).get("_sedmeta_arguments")
    if arguments is None:
        arguments = _inferred_arguments(instance)
    return {
        "class_path": public_path(cls),
        "init_args": {
            name: _plain_factory(value) if name in _FACTORIES else _to_plain(value)
            for name, value in arguments.items()
        },
    }


def remember_changes(instance: object, **changes: Any) -> None:
    """Note that `instance` now is as if it had been made with these arguments."""
    vars(instance)["_sedmeta_arguments"] = vars(instance)["_sedmeta_arguments"] | changes


def public_path(cls: type) -> str:
    """Where to import `cls` from. For sedmeta's own classes, a name that no release moves."""
    package = ".".join(cls.__module__.split(".")[:2])
    is_exported = (
        package.startswith("sedmeta.")
        and getattr(importlib.import_module(package), cls.__name__, None) is cls
    )
    return f"{package if is_exported else cls.__module__}.{cls.__qualname__}"


def _inferred_arguments(module: Any) -> dict[str, Any]:
    """Attributes named like the constructor's arguments, or else defaults, if they give a twin."""
    cls = type(module)
    names = inspect.signature(cls.__init__).parameters
    buffers = {
        name: own for name, own in vars(module).get("_buffers", {}).items() if own is not None
    }
    arguments = {name: value for name, value in (vars(module) | buffers).items() if name in names}
    try:
        with torch.random.fork_rng([]):
            twin = cls(**arguments)
    except TypeError:
        twin = None
    require(
        twin is not None and _settings(twin) == _settings(module),
        f"A checkpoint must record the arguments of {cls.__name__}. "
        f"Create it as sedmeta.build({cls.__name__}, ...).",
    )
    _remember(module, cls.__init__, **arguments)
    return vars(module)["_sedmeta_arguments"]


def _settings(module: nn.Module) -> list:
    """Each layer's class and plain attributes, but for those that training changes."""
    plain = int | float | str | tuple | list | None
    return [
        (
            type(layer),
            {
                k: repr(v)
                for k, v in vars(layer).items()
                if isinstance(v, plain) and not _CHANGING.match(k)
            },
        )
        for layer in module.modules()
    ] + [parameter.shape for parameter in module.parameters()]


def _plain_factory(factory: Any) -> Any:
    """A model loads without its optimiser, so one that is not plain data is no fault."""
    if not callable(factory):
        return _to_plain(factory)
    cls, keywords = getattr(factory, "func", factory), getattr(factory, "keywords", {})
    name = getattr(cls, "__name__", "")
    for path, module in _OPTIM_MODULES.items():
        if getattr(module, name, None) is cls:
            with contextlib.suppress(SedmetaError):
                return {"partial": f"{path}.{name}", "init_args": _to_plain(keywords)}
    return UNRECORDED


def _to_plain(value: Any) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case torch.Tensor():  # such as a loss's class weights
            return value.detach().cpu().clone()
        case nn.Module():
            return describe(value)
        case Path():
            return str(value.resolve())
        case dict():
            return {key: _to_plain(item) for key, item in value.items()}
        case tuple():
            return tuple(map(_to_plain, value))
        case list():
            return list(map(_to_plain, value))
    raise SedmetaError(
        f"A checkpoint cannot hold the constructor argument {value!r}. "
        "Use numbers, text, lists, dicts, tensors and nn.Module instances."
    )


def rebuild(value: Any, allowed: Collection[str] = ()) -> Any:
    """Undo `describe`. Only nn.Module classes of trusted and `allowed` modules are built."""
    match value:
        case {"class_path": str(class_path)}:
            cls = module_class(class_path, allowed)
            return build(cls, **rebuild(value.get("init_args", {}), allowed))
        case {"partial": str(path), "init_args": dict(keywords)}:
            module, _, name = path.rpartition(".")
            factory = getattr(_OPTIM_MODULES.get(module), name, None)
            require(isinstance(factory, type), f"{path} is not a class of torch.optim.")
            return functools.partial(cast(type, factory), **keywords)
        case dict():
            return {key: rebuild(item, allowed) for key, item in value.items()}
        case list() | tuple():
            return type(value)(rebuild(item, allowed) for item in value)
    return value


def module_class(class_path: str, allowed: Collection[str]) -> type[nn.Module]:
    """The nn.Module class at `class_path`, if its module is trusted or `allowed`."""
    module, _, name = class_path.rpartition(".")
    require(
        any(f"{module}.".startswith(f"{prefix}.") for prefix in (*TRUSTED_MODULES, *allowed)),
        f"The model needs {class_path}, and importing runs code. "
        f"If you trust it, add --allow {module}.",
    )
    try:
        cls = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise SedmetaError(
            f"Cannot import {class_path}: {error}. Work in its folder, or set PYTHONPATH."
        ) from error
    require(
        isinstance(cls, type) and issubclass(cls, nn.Module),
        f"{class_path} is not an nn.Module class, so it was not built.",
    )
    return cls
