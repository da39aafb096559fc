"""Reading checkpoints, which may come from anyone."""

import logging
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from sedmeta._utils.files import BEST, LAST
from sedmeta.checkpoints.migrations import CHECKPOINT_FORMAT, migrated
from sedmeta.core.errors import SedmetaError, require

log = logging.getLogger(__name__)

Checkpoint = dict[str, Any]


def is_run(path: str | Path) -> bool:
    """Whether `path` is meant as a run folder or a checkpoint, and not as audio."""
    path = Path(path).expanduser()
    marks = "run.json", f"checkpoints/{BEST}", f"checkpoints/{LAST}"
    return path.suffix == ".ckpt" or any((path / mark).exists() for mark in marks)


def find_checkpoint(run: str | Path) -> Path:
    """A checkpoint file itself, or a run folder's best."""
    path = Path(run).expanduser()
    best, last = path / "checkpoints" / BEST, path / "checkpoints" / LAST
    found = next((file for file in (path, best, last) if file.is_file()), None)
    if found is None:
        raise SedmetaError(f"{run} is neither a checkpoint nor a run folder that has one.")
    if found == last:
        log.info(f"{run} has no {BEST}, so this uses its {LAST}.")
    return found


def read_checkpoint(path: Path) -> Checkpoint:
    """The content, in the present format. Only tensors and plain data are loaded."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums, but does not read them
            require(archive.testzip() is None, f"{path} is damaged: a checksum does not match.")
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except SedmetaError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise SedmetaError(f"Cannot read {path}: {error.strerror}.") from error
    except pickle.UnpicklingError as error:
        raise SedmetaError(
            f"{path} holds more than tensors and plain data, or is damaged. It was not loaded."
        ) from error
    except Exception as error:  # what a torn archive raises depends on where it ends
        raise SedmetaError(f"{path} is truncated or damaged, or is not a checkpoint.") from error
    match checkpoint:
        case {"sedmeta": {"format": int(found)}}:
            require(
                found <= CHECKPOINT_FORMAT,
                f"{path} has format {found}, and this sedmeta reads up to {CHECKPOINT_FORMAT}. "
                "Upgrade sedmeta.",
            )
            return migrated(checkpoint)
    raise SedmetaError(f"{path} was not written by sedmeta.")
