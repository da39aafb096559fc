"""Laying one set of options over another. It needs no torch, unless a user's method is named."""

import inspect
import pkgutil
import re
from typing import Any

from sedmeta.config.yaml_files import Config
from sedmeta.core.errors import require

_CLASS_KEYS = ("class_path", "init_args", "dict_kwargs")
_CLASS_NAME = re.compile(r"(\w+\.)+(?!ya?ml$)\w+|[A-Z]\w*")
_SHARED_BY_METHODS = ("backbone", "frontend", "fast_paths")


def names_a_class(value: object) -> bool:
    """Whether `value` is a class's name or path, which stands for `{"class_path": value}`."""
    return isinstance(value, str) and bool(_CLASS_NAME.fullmatch(value))


def merged(base: Any, update: Any, key: str = "") -> Any:
    """`update` over `base`, at every depth. Another `class_path` starts afresh."""
    if isinstance(base, dict) and "class_path" in base and names_a_class(update):
        update = {"class_path": update}
    if isinstance(update, dict) and names_a_class(base):
        base = {"class_path": base}
    if not (isinstance(base, dict) and isinstance(update, dict)):
        return update
    if "class_path" in base:
        # As on the command line, `init_args` may be left out.
        own = {k: v for k, v in update.items() if k in _CLASS_KEYS}
        if short := {k: v for k, v in update.items() if k not in own}:
            update = own | {"init_args": merged(own.get("init_args") or {}, short)}
        new = update.get("class_path", base["class_path"])
        if _class_name(new) != _class_name(base["class_path"]):
            kept = _kept_by(str(new), base, update) if key == "model" else {}
            base = {"init_args": kept} if kept else {}
    if key == "trainer" and update.get("max_epochs") is not None and "max_steps" not in update:
        base = {name: value for name, value in base.items() if name != "max_steps"}
    return base | {name: merged(base.get(name), value, name) for name, value in update.items()}


def _class_name(class_path: object) -> str:
    """The package is left out: one of our classes may go by its name alone."""
    path = str(class_path)
    return path.rpartition(".")[2] if path.startswith("sedmeta.") else path


def _kept_by(method: str, base: Config, update: Config) -> Config:
    """A subclass keeps the options that it takes; another method, the network if it needs it."""
    options = base.get("init_args") or {}
    if "." in method and not method.startswith("sedmeta."):
        try:
            new, old = pkgutil.resolve_name(method), pkgutil.resolve_name(base["class_path"])
        except ImportError, AttributeError, ValueError:
            return {}  # the parser will say what is wrong
        if isinstance(new, type) and issubclass(new, old):
            taken = inspect.signature(new).parameters
            takes_all = any(p.kind is p.VAR_KEYWORD for p in taken.values())
            return {name: value for name, value in options.items() if takes_all or name in taken}
    backbone = (update.get("init_args") or {}).get("backbone") or {}
    if names_a_class(backbone) or "class_path" in backbone:
        return {}
    return {name: options[name] for name in _SHARED_BY_METHODS if name in options}


def nested(config: Config, source: object) -> Config:
    """`config` with each dotted key of its top level, such as `model.inner_rate`, spelt out."""
    plain = {name: value for name, value in config.items() if "." not in str(name)}
    for name in [name for name in config if name not in plain]:
        update = config[name]
        for part in reversed(name.split(".")):
            update = {part: update}
        require(
            name.replace(".init_args", "") not in flattened(plain),
            f"{source} sets {name} twice. Keep one of them.",
        )
        plain = merged(plain, update)
    return plain


def flattened(config: Config, prefix: str = "") -> Config:
    """Options under the names typed on the command line, such as `model.inner_rate`."""
    flat: Config = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= flattened(value, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
