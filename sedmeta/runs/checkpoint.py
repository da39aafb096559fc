"""Reading checkpoints, which may come from anyone."""

import pickle
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch

from sedmeta.core.batches import DataSummary
from sedmeta.core.errors import SedmetaError, require
from sedmeta.core.module_config import rebuild
from sedmeta.methods.base import CHECKPOINT_FORMAT, Method
from sedmeta.runs.folder import RunFolder
from sedmeta.runs.migrations import migrated


def find_checkpoint(run: str | Path) -> Path:
    """A checkpoint file itself, or a run folder's best."""
    folder = RunFolder(run)
    found = next((path for path in (folder.path, folder.best, folder.last) if path.is_file()), None)
    if found is None:
        raise SedmetaError(f"{run} is neither a checkpoint nor a run folder that has one.")
    return found


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise SedmetaError(
            f"{path} holds more than tensors and plain data, or is damaged. It was not loaded."
        ) from error
    except Exception as error:  # what a torn archive raises depends on where it ends
        raise SedmetaError(f"{path} is truncated or is not a checkpoint.") from error
    match checkpoint:
        case {"sedmeta": {"format": int(found)}}:
            require(
                found <= CHECKPOINT_FORMAT,
                f"{path} has format {found}, and this sedmeta reads up to {CHECKPOINT_FORMAT}. "
                "Upgrade sedmeta.",
            )
            return migrated(checkpoint)
    raise SedmetaError(f"{path} was not written by sedmeta.")


def restore_model(checkpoint: dict[str, Any], allow: Collection[str] = ()) -> Method:
    try:
        entry = checkpoint["sedmeta"]
        model = rebuild(entry["model"], [allow] if isinstance(allow, str) else allow)
        require(isinstance(model, Method), "The checkpoint's model is not a sedmeta method.")
        model.size_to(DataSummary(**entry["summary"]))
        if entry["precision"] == "64-true":
            model.double()
        model.load_state_dict(checkpoint["state_dict"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise SedmetaError(
            f"The checkpoint does not fit the classes that it names: {error}"
        ) from error
    return model


def load_model(run: str | Path, allow: Collection[str] = ()) -> Method:
    """The trained method in a run folder or checkpoint, on the CPU and in eval mode.

    Args:
        run: A run folder or a checkpoint file.
        allow: Modules that may be imported for it, besides sedmeta and torch.nn.
    """
    return restore_model(read_checkpoint(find_checkpoint(run)), allow).eval()
