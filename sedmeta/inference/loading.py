"""A trained model, ready for a user's audio."""

import functools
from collections.abc import Collection
from pathlib import Path

import torch

from sedmeta.core.errors import SedmetaError
from sedmeta.models.base import Model
from sedmeta.models.loading import load_trained
from sedmeta.ops.devices import choose_accelerator


@functools.cache
def best_device() -> torch.device:
    """The GPU if there is one, or else the CPU. A GPU that torch cannot use is refused."""
    return torch.device(choose_accelerator())


def load_for[Kind: Model](kind: type[Kind], run: str | Path, allow: Collection[str]) -> Kind:
    """The model of a run, on the best device. It must be of the given `kind`."""
    model = load_trained(run, allow)
    if not isinstance(model, kind):
        raise SedmetaError(
            f"This needs a run trained for {kind.task}, and {run} does {model.task}."
        )
    return model.to(best_device())
