"""Training one stage into its folder, from the start or from where it had got to."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Timer

from sedmeta.callbacks.checkpoints import AtomicCheckpointIO, RunCheckpoints
from sedmeta.callbacks.wandb_logger import RunWandbLogger
from sedmeta.callbacks.wandb_media import WandbMedia
from sedmeta.callbacks.warm_start import WarmStart
from sedmeta.checkpoints.reading import find_checkpoint, read_checkpoint
from sedmeta.config.merging import flattened
from sedmeta.config.parser import Setup
from sedmeta.config.trainer import make_trainer
from sedmeta.core.errors import SedmetaError, require
from sedmeta.runs.folder import LENGTH_OPTIONS, RunFolder
from sedmeta.runs.history import HistoryLogger

log = logging.getLogger(__name__)


class Stage(Callback):
    """A model, its data, its folder and its Trainer, in which it is the callback that keeps notes.

    Args:
        name: Empty for the last stage, which is the run itself.
        setup: Its options.
        run: The whole run's folder.
        preset: The name to record.
        wandb: The whole run's W&B logger, if it has one.
        checkpoint_minutes: The longest time between checkpoints.
    """

    def __init__(
        self,
        name: str,
        setup: Setup,
        run: RunFolder,
        preset: str,
        wandb: Sequence[RunWandbLogger],
        checkpoint_minutes: float,
    ) -> None:
        self.name, self.options, self.run, self.preset, self.wandb = name, setup, run, preset, wandb
        self.folder = run.stage(name) if name else run
        self.resume_from, self.step = self._find_progress()
        settings = setup.trainer_settings
        require(
            settings["enable_checkpointing"] is not False,
            "trainer.enable_checkpointing cannot be false: a run resumes from its checkpoints, and "
            "tests the best.",
        )
        require(settings["limit_train_batches"] != 0, "With limit_train_batches 0 nothing trains.")
        wants_logs = settings["logger"] is not False
        require(wants_logs or not wandb, "trainer.logger false rules out --wandb. Choose one.")
        self.trainer = make_trainer(
            settings,
            self.folder.path,
            [*wandb, HistoryLogger(self.folder.history, self.step)] if wants_logs else [],
            [
                self,
                RunCheckpoints(self.folder.checkpoints, checkpoint_minutes),
                *map(WandbMedia, wandb),
            ],
            [AtomicCheckpointIO()],
        )
        least, reason = max(self.step, 1), ", where the run is" * bool(self.step)
        require(
            self.trainer.max_steps >= least
            or (self.trainer.max_steps == -1 and (self.trainer.max_epochs or 0) > 0),
            f"trainer.max_steps must be at least {least}{reason}.",
        )
        self.is_trained = False
        self._noted: dict[str, str] = {}

    def _find_progress(self) -> tuple[Path | None, int]:
        """The best checkpoint holds all that the last does, so training can go on from either."""
        folder, steps = self.folder, {}
        for path in filter(Path.exists, (folder.last, folder.best)):
            try:
                steps[path] = read_checkpoint(path)["global_step"]
            except SedmetaError as error:
                other = folder.best if path == folder.last else folder.last
                remedy = f" Restore it, or delete it to go on from {other.name}." * other.exists()
                raise SedmetaError(f"{error}{remedy}") from error
        require(
            steps or not folder.results.exists(),
            f"{folder.path} has lost last.ckpt and best.ckpt, so it cannot train on. Choose "
            "another --out.",
        )
        if list(steps) == [folder.best]:
            log.info(f"{folder.last} is missing, so the run goes on from {folder.best.name}.")
        elif list(steps) == [folder.last]:
            log.info(f"{folder.best} is missing, so the best is chosen from here on.")
        return next(iter(steps.items()), (None, 0))

    def check_folder(self) -> None:
        """Refuse a folder with other options, and see whether its training is over."""
        changes = self.folder.require_continuable(self.options.resolved, self.options.completed)
        is_longer = bool(changes.keys() & set(LENGTH_OPTIONS))
        self.is_trained = (
            self.folder.read_record().get("trained_steps") == self.step and not is_longer
        )

    def train(self, start_from: str | Path | None) -> None:
        """Train to the end or to `max_time`. A stage that has not begun takes those weights."""
        trainer, options = self.trainer, self.options
        if start_from and not self.resume_from:
            trainer.callbacks.insert(0, WarmStart(start_from))  # type: ignore[attr-defined]
        for logger in self.wandb:
            logger.stage = self.name
        trainer.fit(
            options.model,
            datamodule=options.datamodule,
            ckpt_path=self.resume_from,
            weights_only=True,
        )
        timers = [own for own in trainer.callbacks if isinstance(own, Timer)]  # type: ignore[attr-defined]
        is_late = any((own.time_remaining() or 0) < 0 for own in timers)
        is_early = trainer.global_step < options.model.total_steps and not self.is_trained
        self.is_trained = not trainer.strategy.broadcast(is_late and is_early)
        if not self.is_trained:
            log.info(
                f"max_time stopped {self.name or 'the run'} at step {trainer.global_step} of "
                f"{options.model.total_steps}. It is not finished: the same command continues it."
            )
        elif trainer.is_global_zero:
            self.folder.note({"trained_steps": trainer.global_step})

    def test_best(self) -> dict[str, float]:
        """The test metrics of the checkpoint that did best on validation."""
        model, best = self.options.model, read_checkpoint(find_checkpoint(self.folder.path))
        model.on_load_checkpoint(best)
        model.load_state_dict(best["state_dict"])
        self.trainer.test(model, datamodule=self.options.datamodule, verbose=False)
        return model.results

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        """Only now is the data known to be sound, so a refused command leaves no run behind."""
        self._check_monitor(pl_module)
        trainer.strategy.barrier()
        trainer.should_stop = (
            self.is_trained
        )  # it may have stopped early, and been killed in the test
        if not trainer.is_global_zero:
            return
        summary, run_id = pl_module.summary, self.run.claim()
        facts = {"id": run_id, "preset": self.preset, "data_fingerprint": summary.fingerprint}
        start = {"step": self.step, "device": str(pl_module.device), "ranks": trainer.world_size}
        self.folder.begin(
            self.options.resolved,
            facts | {"data_contents": summary.contents},
            start | {"precision": trainer.precision, "fast_paths": {}},
        )
        for own in self.wandb:
            own.start(self.run.path, run_id)
        config = {"preset": self.preset, **flattened(self.options.resolved)}
        for logger in trainer.loggers if trainer.enable_autolog_hparams else ():
            logger.log_hyperparams({f"{self.name}/{k}".lstrip("/"): v for k, v in config.items()})
        size = sum(parameter.numel() for parameter in pl_module.trainable)
        verb = f"Resuming at step {self.step}:" if self.step else "Training"
        place = pl_module.device.type + f" with {trainer.world_size} ranks" * (
            trainer.world_size > 1
        )
        title = f"Stage {self.name}. " if self.name else ""
        log.info(f"{title}{verb} {size:,} parameters on {place}, in {trainer.precision}.")

    def _check_monitor(self, model: Any) -> None:
        """Now, and not after an epoch, unless a user's own code may log further metrics."""
        parts = [model, *self.trainer.callbacks]  # type: ignore[attr-defined]
        if all(type(part).__module__.startswith(("sedmeta.", "lightning.")) for part in parts):
            model.require_known_metric(model.monitor)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        """Record which fast paths are in use, whenever that changes."""
        verdicts = {path: str(own) for path, own in pl_module.fast_paths.verdicts.items()}
        if verdicts != self._noted and trainer.is_global_zero:
            self._noted = verdicts
            self.folder.note(fast_paths=verdicts)

    on_validation_end = on_test_end = on_train_batch_end
