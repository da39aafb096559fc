"""Keeping a run's latest and best checkpoints."""

import io
import math
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from sedmeta._utils.files import BEST, LAST, atomic_write
from sedmeta.callbacks.preemption import StopRequest
from sedmeta.core.errors import Preempted, require
from sedmeta.ops.ranks import largest_over_ranks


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
    """Writes `best.ckpt` when the method's monitor rises, and `last.ckpt` to resume from.

    The latter is written at every validation, every `minutes`, and on SIGTERM or SIGUSR1, which
    then raise `Preempted` on every rank.
    """

    def __init__(self, folder: str | Path, minutes: float = 10) -> None:
        self.folder, self.minutes = Path(folder), minutes
        self.best_score = -math.inf
        self.stop = StopRequest()

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.stop.listen()
        self.saved_at, self.saved_step = time.monotonic(), trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        # A run that ends within an epoch is validated only if it has asked to stop.
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True
        if trainer.enable_validation and (trainer.should_stop or trainer.is_last_batch):
            return  # saved now, a resumed run would skip the validation that is due
        overdue = time.monotonic() - self.saved_at >= 60 * self.minutes
        signal, due = largest_over_ranks([self.stop.signal, overdue], pl_module.device)
        if signal or due:
            self.save(trainer, LAST)
        if signal:
            raise Preempted(signal)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        score = pl_module.results[pl_module.monitor.removeprefix("val/")]
        if score > self.best_score + 1e-9:  # a tie must not hang on the order in which ranks add
            self.best_score = score
            self.save(trainer, BEST)
        self.save(trainer, LAST)
        self._stop_if_asked(pl_module)

    def on_test_start(self, trainer: Trainer, pl_module: Any) -> None:
        self.stop.listen()

    def on_test_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        self._stop_if_asked(pl_module)

    def _stop_if_asked(self, model: Any) -> None:
        if signal := largest_over_ranks([self.stop.signal], model.device)[0]:
            raise Preempted(signal)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self.best_score == -math.inf:  # there was no validation
            self.save(trainer, BEST)
        if self.saved_step != trainer.global_step or self.best_score == -math.inf:
            self.save(trainer, LAST)

    def save(self, trainer: Trainer, name: str) -> None:
        require(
            all(
                values.isfinite().all() for values in trainer.lightning_module.state_dict().values()
            ),
            f"The weights are NaN or infinite at step {trainer.global_step}, so training stopped. "
            "The last checkpoint is untouched. Try lower learning rates.",
        )
        for logger in trainer.loggers:
            logger.save()
        trainer.save_checkpoint(self.folder / name, weights_only=False)
        self.saved_at, self.saved_step = time.monotonic(), trainer.global_step

    def state_dict(self) -> dict[str, Any]:
        return {"best_score": self.best_score}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_score = state_dict["best_score"]
