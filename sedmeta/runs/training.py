"""`sedmeta fit`: train, resuming if need be, and test the best checkpoint."""

import logging
import os
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta._utils.files import read_json, write_json
from sedmeta.callbacks.checkpoints import AtomicCheckpointIO, RunCheckpoints
from sedmeta.callbacks.wandb_logger import Wandb, WandbReporter
from sedmeta.callbacks.wandb_media import WandbMedia
from sedmeta.config.arguments import Options
from sedmeta.config.parser import Setup
from sedmeta.config.presets import flattened, preset_with_data
from sedmeta.core.errors import require
from sedmeta.runs.checkpoint import read_checkpoint
from sedmeta.runs.folder import RunFolder
from sedmeta.runs.history import HistoryLogger

log = logging.getLogger(__name__)


@reusing_freed_memory()
def fit(
    preset: str | Path,
    out: str | Path,
    options: Options = (),
    *,
    data: str | Path | None = None,
    wandb: Wandb | str | None = None,
    checkpoint_minutes: float = 10,
) -> dict[str, float]:
    """Train into the folder `out` and return the test metrics. The same call again resumes.

    Args:
        preset: A name from `sedmeta list`, or a YAML file.
        out: The run folder.
        options: Overrides, such as `{"data.root": "ESC-50", "trainer.max_steps": 20}`.
        data: A data preset, in place of the preset's own.
        wandb: A Weights & Biases project, or settings in full.
        checkpoint_minutes: The longest time between checkpoints.
    """
    setup, run = Setup(preset_with_data(preset, data), options), RunFolder(out)
    run.require_continuable(setup.resolved)
    if run.is_finished(setup.resolved):
        log.info(f"{run.path} is finished. To train on, raise --trainer.max_steps.")
        return read_json(run.results)

    step = read_checkpoint(run.last)["global_step"] if run.last.exists() else 0
    reporters = [WandbReporter(Wandb(wandb) if isinstance(wandb, str) else wandb)] if wandb else []

    def begin(trainer: Trainer, model: Any) -> None:
        """Only now is the data known to be sound, so a refused command leaves no run behind."""
        trainer.strategy.barrier()
        if not trainer.is_global_zero:
            return
        run_id = (
            run.read_record().get("id") or os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12]
        )
        facts = {"id": run_id, "preset": str(preset), "data_fingerprint": model.summary.fingerprint}
        hardware = {"device": str(model.device), "ranks": trainer.world_size}
        run.begin(setup.resolved, facts, {"step": step, **hardware, "precision": trainer.precision})
        for reporter in reporters:
            reporter.start(run.path, run_id, {"preset": str(preset), **flattened(setup.resolved)})
        size = sum(parameter.numel() for parameter in model.trainable)
        verb = f"Resuming at step {step}:" if step else "Training"
        place = model.device.type + f" with {trainer.world_size} ranks" * (trainer.world_size > 1)
        log.info(f"{verb} {size:,} parameters on {place}, in {trainer.precision}.")

    trainer = setup.make_trainer(
        loggers=[HistoryLogger(run.history, step), *reporters],
        callbacks=[
            LambdaCallback(on_fit_start=begin),
            RunCheckpoints(run.checkpoints, checkpoint_minutes),
            *map(WandbMedia, reporters),
        ],
        plugins=[AtomicCheckpointIO()],
    )
    require(
        trainer.max_steps >= max(step, 1)
        or (trainer.max_steps == -1 and (trainer.max_epochs or 0) > 0),
        f"trainer.max_steps must be at least {max(step, 1)}{', where the run is' if step else ''}.",
    )
    with ExitStack() as stack:
        if trainer.is_global_zero:
            stack.enter_context(run.locked())
            run.require_continuable(setup.resolved)  # another job may have come in between
        for reporter in reporters:
            stack.push(reporter.finish)
        resume = run.last if step else None
        trainer.fit(setup.model, datamodule=setup.datamodule, ckpt_path=resume, weights_only=True)
        setup.model.load_state_dict(read_checkpoint(run.best)["state_dict"])
        trainer.test(setup.model, datamodule=setup.datamodule, verbose=False)
        if trainer.is_global_zero:
            setup.model.write_test_outputs(run.path / "test")
            write_json(run.results, setup.model.results)
            for reporter in reporters:
                reporter.upload(run.best)
    return setup.model.results
