"""Timing parts of `fit` from the inside, with callbacks that then end the run."""

import os

from lightning import Callback

from sedmeta.runs.training import fit
from tests.benchmarks.rows import ON_GPU, command, now, seconds


class Timed(Exception):
    pass


class StepTimer(Callback):
    """Times whole turns of the training loop, data and logging included."""

    warm_up, steps = (10, 100) if ON_GPU else (2, 3)

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.warm_up:
            self.start = now()
        if trainer.global_step == self.warm_up + self.steps:
            raise Timed((now() - self.start) / self.steps)


class EpochTimer(StepTimer):
    """The steps between two validations, at the pace of those in two seconds."""

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.warm_up:
            self.start = now()
        elif (steps := trainer.global_step - self.warm_up) >= self.steps and (
            now() - self.start > 2 or trainer.is_last_batch
        ):
            raise Timed((now() - self.start) / steps * trainer.datamodule.steps_per_epoch)


class ValidationTimer(Callback):
    """From the last step of an epoch to the next epoch: scores, tuning and checkpoints."""

    def on_train_batch_end(self, *_):
        self.start = now()

    def on_train_epoch_start(self, trainer, _):
        if trainer.global_step:
            raise Timed(now() - self.start)


class ExitAtFirstStep(Callback):
    def on_train_batch_end(self, *_):
        os._exit(0)


def through_fit(timer, preset, options=None):
    """On the corpus in `data`."""
    callbacks = {"trainer.callbacks": [f"{__name__}.{timer.__name__}"]}
    try:
        fit(preset, timer.__name__, {"data.root": "data", **callbacks, **(options or {})})
    except Timed as timed:
        return timed.args[0]


def first_step(preset, *options):
    exits = f"--trainer.callbacks=[{__name__}.ExitAtFirstStep]"
    return seconds(command, "fit", preset, "--data.root=data", "--out=run", exits, *options)
