"""`sedmeta.load_model`: the trained method of a run."""

from collections.abc import Collection
from pathlib import Path

from sedmeta.methods import Method


def load_model(run: str | Path, allow: Collection[str] = ()) -> Method:
    """The trained method in a run folder or checkpoint, on the CPU and in eval mode.

    Args:
        run: A run folder or a checkpoint file.
        allow: Modules that may be imported for it, besides sedmeta and torch.nn.
    """
    return Method.load_from_checkpoint(run, allow=allow).eval()
