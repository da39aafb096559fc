"""Bringing checkpoints of earlier formats up to the present one."""

import re
from collections.abc import Callable
from typing import Any

CHECKPOINT_FORMAT = 2

# Format 1 names the module that defined a class. Each package has exported its classes throughout.
_PRIVATE_PATH = re.compile(r"^(sedmeta\.\w+)\.\w+(\.\w+)$")

EARLIER_DEFAULTS: dict[str, dict[str, Any]] = {
    "sedmeta.methods.MetaMeanTeacher": {"self_training": False},
    "sedmeta.backbones.HuggingFaceFeatures": {"padding": "silence"},
    "sedmeta.backbones.HuggingFaceEncoder": {"padding": "silence", "exact_step": False},
    "sedmeta.backbones.HuggingFaceEmbeddings": {
        "padding": "silence",
        "exact_step": False,
        "bfloat16": False,
    },
}
"""How these classes behaved in format 1, which had no such options."""


def migrated(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """`checkpoint`, changed in place to the present format."""
    if checkpoint["sedmeta"]["format"] == 1:
        entry = checkpoint["sedmeta"] = _each_class(checkpoint["sedmeta"], _upgraded)
        # MAML left out the running statistics of batch norm, which it does not use.
        entry |= {"format": 2, "lacks_unused_statistics": True}
        _add_schedule(checkpoint)
    return checkpoint


def _add_schedule(checkpoint: dict[str, Any]) -> None:
    """Format 1 set each step's rate itself, from the model's `learning_rate`."""
    if "optimizer_states" not in checkpoint:
        return
    rate = checkpoint["sedmeta"]["model"]["init_args"].get("learning_rate", 1e-3)
    for optimizer in checkpoint["optimizer_states"]:
        for group in optimizer["param_groups"]:
            group |= {"initial_lr": rate, "scheduled_lr": group["lr"]}
    checkpoint["lr_schedulers"] = checkpoint["lr_schedulers"] or [
        {"last_epoch": checkpoint["global_step"]}
    ]


def with_earlier_defaults(stored: dict[str, Any]) -> dict[str, Any]:
    """A run's `config.yaml`, which lists every option: any it lacks are as in format 1."""
    return _each_class(stored, _with_earlier_defaults)


def _upgraded(spec: dict[str, Any]) -> dict[str, Any]:
    return _with_earlier_defaults(spec | {"class_path": _public(spec["class_path"])})


def _with_earlier_defaults(spec: dict[str, Any]) -> dict[str, Any]:
    if earlier := EARLIER_DEFAULTS.get(path := _public(spec["class_path"])):
        return spec | {"class_path": path, "init_args": earlier | spec.get("init_args", {})}
    return spec


def _public(class_path: object) -> str:
    return _PRIVATE_PATH.sub(r"\1\2", str(class_path))


def _each_class(value: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """A copy of `value`, with that `change` to every `class_path` and its `init_args`."""
    if isinstance(value, list | tuple):
        return type(value)(_each_class(item, change) for item in value)
    if not isinstance(value, dict):
        return value
    inner = {key: _each_class(item, change) for key, item in value.items()}
    return change(inner) if "class_path" in inner else inner
