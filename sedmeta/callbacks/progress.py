"""One bar for the whole run, on stderr."""

from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm import tqdm

from sedmeta._utils.progress import progress


class StepProgress(ProgressBar):
    """Counts optimiser steps, with the latest loss and monitored metric."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = False
        self.training = self.evaluation = tqdm(disable=True)

    def disable(self) -> None:
        """Show no bars."""
        self.hidden = True

    def enable(self) -> None:
        """Show the bars."""
        self.hidden = False

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        """Open the run's bar, at the step that it resumes from."""
        steps, self.step = pl_module.total_steps, trainer.global_step
        self.training = progress(
            "Training", "step", total=steps, initial=trainer.global_step, disable=self.hidden
        )

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        """Advance it."""
        metrics = trainer.callback_metrics
        names = [name for name in ("train/loss", pl_module.monitor) if name in metrics]
        self.training.set_postfix({name: f"{metrics[name]:.3f}" for name in names}, refresh=False)
        self.training.update(trainer.global_step - self.step)
        self.step = trainer.global_step

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Close it."""
        self.training.close()

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Open a bar that vanishes afterwards, on a terminal only."""
        batches = sum(trainer.num_val_batches)
        self.evaluation = progress(
            "Validating", "batch", total=batches, leave=False, disable=self.hidden or None
        )

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Open the test's bar."""
        batches = sum(trainer.num_test_batches)
        self.evaluation = progress("Testing", "batch", total=batches, disable=self.hidden)

    def on_validation_batch_end(self, *_: Any, **__: Any) -> None:
        """Advance the evaluation's bar."""
        self.evaluation.update()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Close it."""
        self.evaluation.close()

    on_test_batch_end = on_validation_batch_end
    on_test_end = on_validation_end

    def on_exception(self, *_: Any, **__: Any) -> None:
        """Close both, so that the message gets a line of its own."""
        self.evaluation.close()
        self.training.close()
