"""Bringing checkpoints of earlier formats up to the present one."""

import re
from typing import Any

# Format 1 names the module that defined a class. Each package has exported its classes throughout.
_PRIVATE_PATH = re.compile(r"^(sedmeta\.\w+)\.\w+(\.\w+)$")


def migrated(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """`checkpoint` as this release would have written it."""
    if checkpoint["sedmeta"]["format"] == 1:
        checkpoint["sedmeta"] = _with_public_paths(checkpoint["sedmeta"])
    return checkpoint


def _with_public_paths(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_with_public_paths, value))
    if not isinstance(value, dict):
        return value
    return {
        key: _PRIVATE_PATH.sub(r"\1\2", str(item))
        if key == "class_path"
        else _with_public_paths(item)
        for key, item in value.items()
    }
