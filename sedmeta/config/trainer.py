"""From the Trainer's options to the Trainer of a command."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch import callbacks
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import Precision
from lightning.pytorch.plugins.environments import SLURMEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.seed import isolate_rng

from sedmeta.callbacks import StepProgress
from sedmeta.callbacks.supported import Refusals, refuse_callbacks, require_supported
from sedmeta.callbacks.timer import TimerPerStart
from sedmeta.config.cluster import require_matching_tasks
from sedmeta.core.errors import SedmetaError, require
from sedmeta.ops.devices import choose_accelerator
from sedmeta.ops.precision import has_fast_bfloat16

_OWN_TRAINER = "Use it under a Trainer of your own"
_REFUSED_OPTIONS = {
    "barebones": f"it turns off the checkpoints and history of a run folder. {_OWN_TRAINER}",
    "limit_predict_batches": f"this command does not call predict. {_OWN_TRAINER}",
    "model_registry": "use --wandb.artifacts, or upload the run's checkpoints afterwards",
}
_REFUSED_CALLBACKS: Refusals = {
    callbacks.LearningRateFinder: "a resumed run would search again. Call Tuner.lr_find under a "
    "Trainer of your own, and give the result as --model.learning_rate",
    callbacks.OnExceptionCheckpoint: "Lightning would resume from its file, and not from the "
    "run's own last.ckpt",
    callbacks.BasePredictionWriter: "this command does not call predict. `sedmeta test --out` "
    "writes the raw scores",
}


def make_trainer(
    options: dict[str, Any],
    root: Path,
    own_loggers: Sequence[Logger] = (),
    own_callbacks: Sequence[Any] = (),
    own_plugins: Sequence[Any] = (),
) -> Trainer:
    """The Trainer of these `options`, with a run's own parts after any that the user named.

    Whatever Lightning writes of itself, and looks for when it resumes, lies in `root`.
    """
    settings = dict(options)
    for name, reason in _REFUSED_OPTIONS.items():
        is_set = settings[name] is not None and settings[name] is not False
        require(not is_set, f"trainer.{name} is not supported here: {reason}.")
    root = settings["default_root_dir"] = Path(settings["default_root_dir"] or root)
    for key, own in {"callbacks": own_callbacks, "plugins": own_plugins}.items():
        settings[key] = [*_listed(settings[key]), *own]
    _add_callbacks(settings, root)
    wants_default = settings["logger"] is True
    settings["logger"] = wants_default or _listed(settings["logger"]) or False
    if isinstance(settings["accelerator"], str):
        settings["accelerator"] = choose_accelerator(settings["accelerator"])
    if settings["precision"] is None and not _has(settings["plugins"], Precision):
        is_fast = has_fast_bfloat16("cuda" if settings["accelerator"] == "cuda" else "cpu")
        settings["precision"] = "bf16-mixed" if is_fast else "32-true"
    try:
        trainer = Trainer(**settings)
    except (MisconfigurationException, ValueError, TypeError, ImportError, RuntimeError) as error:
        raise SedmetaError(str(error)) from error
    trainer.loggers = [*trainer.loggers, *own_loggers]
    require_supported(trainer)
    refuse_callbacks(trainer, _REFUSED_CALLBACKS)
    require_matching_tasks(trainer)
    for stray in root.glob("hpc_ckpt_*") if SLURMEnvironment.detect() else ():
        raise SedmetaError(f"Under SLURM, Lightning would load {stray}. Move it away.")
    return trainer


def _listed(named: Any) -> list[Any]:
    if named is None or isinstance(named, bool):
        return []
    return list(named) if isinstance(named, list | tuple) else [named]


def _has(parts: Sequence[object], kind: type) -> bool:
    return any(isinstance(part, kind) for part in parts)


def _add_callbacks(settings: dict[str, Any], root: Path) -> None:
    own = settings["callbacks"]
    if settings["enable_progress_bar"] is not False and not _has(own, callbacks.ProgressBar):
        own.append(StepProgress())
    if (limit := settings.pop("max_time")) is not None:
        with lightning_errors_as_messages():
            own.append(TimerPerStart(limit))
    for callback in own:
        if isinstance(callback, callbacks.ModelCheckpoint) and callback.dirpath is None:
            callback.dirpath = str((root / "more_checkpoints").resolve())
    settings["enable_checkpointing"] = _has(own, callbacks.Checkpoint)


@contextmanager
def lightning_errors_as_messages() -> Iterator[None]:
    """What Lightning's own code raises is its refusal of an option, and needs no traceback."""
    try:
        yield
    except (MisconfigurationException, ValueError, TypeError, ImportError, RuntimeError) as error:
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if last and last.tb_frame.f_globals.get("__name__", "").startswith("lightning."):
            raise SedmetaError(str(error).strip()) from error
        raise


@contextmanager
def own_seed() -> Iterator[None]:
    """A command seeds every generator; this gives the caller's back afterwards."""
    names = "PL_GLOBAL_SEED", "PL_SEED_WORKERS"
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        with isolate_rng(include_cuda=torch.cuda.is_initialized()):
            yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)
