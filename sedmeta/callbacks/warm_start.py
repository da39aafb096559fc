"""Starting a run from another's weights."""

from pathlib import Path
from typing import Any

from lightning import Callback, Trainer


class WarmStart(Callback):
    """Before `fit`, gives the method the weights of a run folder or checkpoint that fit it."""

    def __init__(self, run: str | Path) -> None:
        self.run = run

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        """By now the method has its head. A checkpoint to resume from is loaded after this."""
        if stage == "fit":
            pl_module.warm_start(self.run)
