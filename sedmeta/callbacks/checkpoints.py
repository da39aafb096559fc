"""Keeping a run's latest and best checkpoints."""

import io
import math
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from sedmeta.contracts.errors import require
from sedmeta.contracts.files import atomic_write

LAST, BEST = "last.ckpt", "best.ckpt"


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer goes through the temporary folder, and a move from there can tear."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        content = io.BytesIO()  # torch.save would turn a full disk into an obscure error
        torch.save(checkpoint, content)
        with atomic_write(Path(path)) as file:
            file.write(content.getbuffer())


class RunCheckpoints(Checkpoint):
    """Writes `last.ckpt` at every validation, and `best.ckpt` when the method's monitor rises."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder)
        self.best_score = -math.inf

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # A run that ends within an epoch is validated only if it has asked to stop.
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        score = pl_module.results[pl_module.monitor.removeprefix("val/")]
        if score > self.best_score:
            self.best_score = score
            self.save(trainer, BEST)
        self.save(trainer, LAST)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self.best_score == -math.inf:  # validation is switched off
            self.save(trainer, BEST)
            self.save(trainer, LAST)

    def save(self, trainer: Trainer, name: str) -> None:
        require(
            all(weights.isfinite().all() for weights in trainer.lightning_module.parameters()),
            f"The weights are NaN or infinite at step {trainer.global_step}, so training stopped. "
            "The last checkpoint is untouched. Try lower learning rates.",
        )
        for logger in trainer.loggers:
            logger.save()
        trainer.save_checkpoint(self.folder / name, weights_only=False)

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score = state_dict["best_score"]
