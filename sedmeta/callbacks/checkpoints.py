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
from sedmeta.core.errors import Preempted, require, require_at_least
from sedmeta.ops.ranks import largest_over_ranks


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer goes through the temporary folder, and a move from there can tear."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        """Leave either the old file or the whole new one."""
        content = io.BytesIO()  # torch.save would turn a full disk into an obscure error
        torch.save(checkpoint, content)
        with atomic_write(Path(path)) as file:
            file.write(content.getbuffer())


class RunCheckpoints(Checkpoint):
    """Writes `best.ckpt` when the method's monitor improves, and `last.ckpt` to resume from.

    The latter is written at every validation, every `minutes`, and on Ctrl-C, SIGTERM or SIGUSR1,
    which then raise `Preempted` on every rank.
    """

    def __init__(self, folder: str | Path, minutes: float = 10) -> None:
        require_at_least(0, checkpoint_minutes=minutes)
        self.folder, self.minutes = Path(folder), minutes
        self.best_score = -math.inf  # negated, for a monitor whose lowest value is best
        self.stop = StopRequest()

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        """Listen for signals."""
        self.stop.listen()
        self.saved_at, self.saved_step = time.monotonic(), trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        """Save if it is time, or if any rank was asked to stop."""
        # A run that ends within an epoch is validated only if it has asked to stop.
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True
        if _validation_may_follow(trainer, batch_idx):
            return  # saved now, a resumed run would skip it
        overdue = time.monotonic() - self.saved_at >= 60 * self.minutes
        signal, due = largest_over_ranks([self.stop.signal, overdue], pl_module.device)
        if signal or due:
            self.save(trainer, LAST)
        if signal:
            raise Preempted(signal)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        """Save, as the best too if it is."""
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        score = pl_module.latest(pl_module.monitor) * (1 if pl_module.monitor_mode == "max" else -1)
        # A tie must not hang on the order in which ranks add, nor the ranks on a user's metric.
        if largest_over_ranks([score > self.best_score + 1e-9], pl_module.device)[0]:
            self.best_score = score
            self.save(trainer, BEST)
        self.save(trainer, LAST)
        self._stop_if_asked(pl_module)

    def on_test_start(self, trainer: Trainer, pl_module: Any) -> None:
        """Listen for signals."""
        self.stop.listen()

    def on_test_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        """Stop if any rank was asked to."""
        self._stop_if_asked(pl_module)

    def _stop_if_asked(self, model: Any) -> None:
        if signal := largest_over_ranks([self.stop.signal], model.device)[0]:
            raise Preempted(signal)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        """Save the last step, which is also the best if there was no validation."""
        if self.best_score == -math.inf:
            self.save(trainer, BEST)
        if self.saved_step != trainer.global_step or self.best_score == -math.inf:
            self.save(trainer, LAST)

    def save(self, trainer: Trainer, name: str) -> None:
        """Write the checkpoint `name` and flush the loggers, unless the weights are broken."""
        state = trainer.lightning_module.state_dict()
        require(
            all(values.isfinite().all() for values in state.values()),
            f"The weights are NaN or infinite at step {trainer.global_step}, so training stopped. "
            "The last checkpoint is untouched. Try lower learning rates.",
        )
        for logger in trainer.loggers:
            logger.save()
        trainer.save_checkpoint(self.folder / name, weights_only=False)
        self.saved_at, self.saved_step = time.monotonic(), trainer.global_step

    def state_dict(self) -> dict[str, Any]:
        """The best score so far."""
        return {"best_score": self.best_score}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Undo `state_dict`. If `best.ckpt` is gone, the next validation replaces it."""
        self.best_score = state_dict["best_score"] if (self.folder / BEST).exists() else -math.inf


def _validation_may_follow(trainer: Trainer, batch_idx: int) -> bool:
    if not trainer.enable_validation:
        return False
    epochs, interval = trainer.check_val_every_n_epoch, trainer.val_check_batch
    if epochs is not None and (trainer.current_epoch + 1) % epochs:
        return trainer.is_last_batch
    batches = (trainer.fit_loop.total_batch_idx if epochs is None else batch_idx) + 1
    is_due = interval is not None and batches % interval == 0
    return trainer.should_stop or trainer.is_last_batch or is_due
