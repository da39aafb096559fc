"""Bringing checkpoints of earlier formats up to the present one."""

import re
from typing import Any

CHECKPOINT_FORMAT = 2

# Format 1 names the module that defined a class. Each package has exported its classes throughout.
_PRIVATE_PATH = re.compile(r"^(sedmeta\.\w+)\.\w+(\.\w+)$")


def migrated(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """`checkpoint`, changed in place to the present format."""
    if checkpoint["sedmeta"]["format"] == 1:
        entry = checkpoint["sedmeta"] = _with_public_paths(checkpoint["sedmeta"])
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
