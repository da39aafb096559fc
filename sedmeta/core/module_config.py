"""A module's class and constructor arguments as plain data, so that a checkpoint can rebuild it."""

import functools
import importlib
import inspect
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import nn

from sedmeta.core.errors import SedmetaError, require

ModuleConfig = dict[str, Any]
TRUSTED_MODULES = ("sedmeta", "torch.nn")
_CHANGING = re.compile("_|training$|track_running_stats$")

Built = TypeVar("Built")
Constructor = TypeVar("Constructor", bound=Callable[..., None])


def _remember(instance: object, constructor: Callable, *args: Any, **kwargs: Any) -> None:
    bound = inspect.signature(constructor).bind(instance, *args, **kwargs)
    bound.apply_defaults()
    arguments = {}
    for name, value in list(bound.arguments.items())[1:]:
        kind = bound.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(value)
        elif kind is inspect.Parameter.VAR_POSITIONAL:
            require(
                not value,
                f"A checkpoint holds only named arguments. "
                f"Wrap {type(instance).__name__} in a class of your own.",
            )
        else:
            arguments[name] = value
    vars(instance)["_sedmeta_arguments"] = arguments


def records_arguments(constructor: Constructor) -> Constructor:
    """Decorate an `__init__`, so that `describe` knows how each instance was made."""

    @functools.wraps(constructor)
    def recording(self: object, *args: Any, **kwargs: Any) -> None:
        constructor(self, *args, **kwargs)
        _remember(self, constructor, *args, **kwargs)

    return cast(Constructor, recording)


def build(cls: type[Built], /, *args: Any, **kwargs: Any) -> Built:
    """`cls(*args, **kwargs)`, with the arguments kept for the checkpoint."""
    instance = cls(*args, **kwargs)
    _remember(instance, cls.__init__, *args, **kwargs)
    return instance


def describe(instance: object) -> ModuleConfig:
    """The `class_path` and `init_args` that make `instance` again."""
    cls = type(instance)
    arguments = vars(instance).get("_sedmeta_arguments")
    if arguments is None:
        arguments = _inferred_arguments(instance)
    return {
        "class_path": public_path(cls),
        "init_args": _to_plain(arguments),
    }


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
    arguments = {name: value for name, value in vars(module).items() if name in names}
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


def _to_plain(value: Any) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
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
        "Use numbers, text, lists, dicts and nn.Module instances."
    )


def rebuild(value: Any, allowed: Collection[str] = ()) -> Any:
    """Undo `describe`. Only nn.Module classes of trusted and `allowed` modules are built."""
    match value:
        case {"class_path": str(class_path)}:
            cls = _module_class(class_path, allowed)
            return build(cls, **rebuild(value.get("init_args", {}), allowed))
        case dict():
            return {key: rebuild(item, allowed) for key, item in value.items()}
        case list() | tuple():
            return type(value)(rebuild(item, allowed) for item in value)
    return value


def _module_class(class_path: str, allowed: Collection[str]) -> type[nn.Module]:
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
