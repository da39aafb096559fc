"""A trained model, ready for a user's audio."""

from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

import torch

from sedmeta.core.errors import SedmetaError
from sedmeta.methods import Method
from sedmeta.runs.checkpoint import load_model

Kind = TypeVar("Kind", bound=Method)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_for(kind: type[Kind], run: str | Path, allow: Collection[str]) -> Kind:
    model = load_model(run, allow)
    if not isinstance(model, kind):
        raise SedmetaError(
            f"This needs a run trained for {kind.task}, and {run} does {model.task}."
        )
    return model.to(best_device())
