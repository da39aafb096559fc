"""`sedmeta fit`: train, resuming if need be, and test the best checkpoint."""

import dataclasses
import itertools
import logging
import tempfile
from contextlib import ExitStack
from pathlib import Path

from lightning.pytorch.loggers import WandbLogger

from sedmeta._utils.console import quiet_lightning
from sedmeta._utils.files import read_json, write_json
from sedmeta.callbacks.wandb_logger import RunWandbLogger, Wandb
from sedmeta.callbacks.warm_start import WarmStart
from sedmeta.checkpoints.reading import find_checkpoint
from sedmeta.config.arguments import Options, as_arguments
from sedmeta.config.parser import Setup
from sedmeta.config.stages import stage_config
from sedmeta.config.trainer import lightning_errors_as_messages, make_trainer, own_seed
from sedmeta.core.errors import SedmetaError, require
from sedmeta.data.base import StepwiseDataModule
from sedmeta.runs.folder import LENGTH_OPTIONS, RunFolder
from sedmeta.runs.kept_settings import setup_for
from sedmeta.runs.stage import Stage

log = logging.getLogger(__name__)


@quiet_lightning()
@own_seed()
@lightning_errors_as_messages()
def fit(
    preset: str | Path,
    out: str | Path,
    options: Options = (),
    *,
    data: str | Path | None = None,
    init_from: str | Path | None = None,
    wandb: Wandb | str | None = None,
    checkpoint_minutes: float = 10,
) -> dict[str, float]:
    """Train into the folder `out` and return the test metrics. The same call again resumes.

    Args:
        preset: A name from `sedmeta list`, or a YAML file.
        out: The run folder.
        options: Overrides, such as `{"data.root": "ESC-50", "trainer.max_steps": 20}`.
        data: A data preset, in place of the preset's own.
        init_from: A run folder or checkpoint whose matching weights this run starts from.
        wandb: A Weights & Biases project, or settings in full.
        checkpoint_minutes: The longest time between checkpoints.
    """
    arguments = as_arguments(options) + [f"--init_from={init_from}"] * (init_from is not None)
    run = RunFolder(out)
    setup = setup_for(run, preset, arguments, data)
    if setup.trainer_settings["fast_dev_run"]:
        return _rehearse(setup)
    if is_finished(run, setup):
        unlogged = " Nothing was sent to W&B." * bool(wandb)
        log.info(f"{run.path} is finished. To train on, raise --trainer.max_steps.{unlogged}")
        return read_json(run.results)
    loggers = [RunWandbLogger(Wandb(wandb) if isinstance(wandb, str) else wandb)] if wandb else []
    setups = {} if run.has_progress else _earlier_stages(setup)
    stages = [
        Stage(name, own, run, str(preset), loggers, checkpoint_minutes)
        for name, own in (setups | {"": setup}).items()
    ]
    with ExitStack() as stack:
        if stages[-1].trainer.is_global_zero:
            stack.enter_context(run.locked())
        _check_folders(stages)  # under the lock, as another job may have come in between
        for logger in loggers:
            stack.push(logger.finish)
        for stage in stages:
            stack.callback(_close_users_wandb, stage)
        source = setup.resolved["init_from"]
        if source and not stages[0].resume_from:
            find_checkpoint(source)  # before the features are computed
        for stage in stages:
            if stage.trainer.is_global_zero:
                run.claim()
                stage.folder.claim()
            if not (stage.name and stage.is_trained):
                stage.train(source)
            if stage.name and not stage.is_trained:
                return {}
            source = stage.folder.path
        return _test(stages[-1])


def is_finished(run: RunFolder, setup: Setup) -> bool:
    """Whether `run` has the results of these options and this data. Others are refused."""
    changes = run.require_continuable(setup.resolved, setup.completed)
    if not run.results.exists() or changes.keys() & set(LENGTH_OPTIONS):
        return False
    data, record = setup.datamodule, run.read_record()
    if not isinstance(data, StepwiseDataModule) or not data.root.exists():
        require(
            "data.root" not in changes,
            f"{run.path} is a finished run with another data.root. Choose another --out.",
        )
        log.info("The data was not read, so the figures are of the data as it was.")
        return True
    data.read(setup.model, None)
    now = data.summary()
    then = dataclasses.replace(
        now, fingerprint=record["data_fingerprint"], contents=record.get("data_contents", "")
    )
    then.require_same_data(now, run.path)
    return True


def _earlier_stages(final: Setup) -> dict[str, Setup]:
    setups = {}
    for name, own in final.stages.items():
        try:
            setups[name] = Setup(stage_config(final.resolved, own), ())
        except SedmetaError as error:
            raise SedmetaError(f"In the stage {name}: {error}") from error
    return setups


def _check_folders(stages: list[Stage]) -> None:
    for stage in stages:
        stage.check_folder()
    for stage, following in itertools.pairwise(stages):
        require(
            stage.is_trained or not following.resume_from,
            f"The stage {stage.name} cannot change, as {following.folder.path} has started from "
            "it. Choose another --out.",
        )


def _close_users_wandb(stage: Stage) -> None:
    """Or the next run in this process would write into the same W&B run."""
    for logger in stage.trainer.loggers:
        is_open = isinstance(logger, WandbLogger) and logger._experiment is not None
        if is_open and not isinstance(logger, RunWandbLogger):
            logger.experiment.finish()  # type: ignore[attr-defined]


def _test(stage: Stage) -> dict[str, float]:
    run, trainer = stage.folder, stage.trainer
    if not trainer.limit_test_batches:
        log.info(f"With limit_test_batches 0 there was no test. Use: sedmeta test {run.path}")
        return {}
    results = stage.test_best()
    if trainer.is_global_zero and stage.is_trained:
        stage.options.model.write_test_outputs(run.path / "test")
        write_json(run.results, results)
        for logger in stage.wandb:
            logger.upload(find_checkpoint(run.path))
    return results


def _rehearse(setup: Setup) -> dict[str, float]:
    """`fast_dev_run`: a few batches of training, validation and test, and no run folder."""
    model, source = setup.model, setup.resolved["init_from"]
    with tempfile.TemporaryDirectory() as scratch:
        start = [WarmStart(source)] if source else []
        trainer = make_trainer(setup.trainer_settings, Path(scratch), own_callbacks=start)
        trainer.fit(model, datamodule=setup.datamodule)
        trainer.test(model, datamodule=setup.datamodule, verbose=False)
    log.info("With fast_dev_run, earlier stages are skipped, and nothing is saved or logged.")
    return model.results
