"""Timing parts of `fit` from the inside, with callbacks that then end the run."""

import os

from lightning import Callback

from sedmeta.methods import MAML
from sedmeta.runs.training import fit
from tests.benchmarks.rows import BFLOAT16, ON_GPU, Row, command, now, seconds


class Timed(Exception):
    pass


class StepTimer(Callback):
    """Times whole turns of the training loop, data and logging included, for two seconds."""

    warm_up, steps = (10, 100) if ON_GPU else (2, 2)

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.warm_up:
            self.start = now()
        elif (steps := trainer.global_step - self.warm_up) >= self.steps and (
            now() - self.start > 2
            or trainer.is_last_batch
            or trainer.global_step == trainer.max_steps
        ):
            raise Timed((now() - self.start) / steps * self.steps_in_unit(trainer))

    def steps_in_unit(self, trainer):
        return 1


class MamlStepTimer(StepTimer):
    """Lets an earlier stage pass."""

    def on_train_batch_end(self, trainer, method, *_):
        if isinstance(method, MAML):
            super().on_train_batch_end(trainer)


class EpochTimer(StepTimer):
    """The steps between two validations, at that pace."""

    def steps_in_unit(self, trainer):
        return trainer.datamodule.steps_per_epoch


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


def step_row(name, preset, options, plain, prepare, timer=StepTimer, bfloat16=BFLOAT16, **row):
    """Our step through `fit`, against a bare one. `plain` takes `bfloat16`, and gives seconds."""
    precision = {"trainer.precision": "bf16-mixed" if bfloat16 else "32-true"}
    return Row(
        f"{name}, {'bfloat16' if bfloat16 else 'float32'}",
        lambda: through_fit(timer, preset, options | precision),
        {"plain PyTorch": lambda: plain(bfloat16)},
        prepare,
        **row,
    )


def in_each_precision(make_row, *arguments, peers=None, **options):
    """Headline rows: in float32 and, where it is fast, in bfloat16. Peers go with the first."""
    return [
        make_row(*arguments, bfloat16=own, headline=True, **options, **peers_of_row)
        for own, peers_of_row in zip(
            [True, False][not BFLOAT16 :], [{"peers": peers or {}}, {}], strict=False
        )
    ]


def first_step(preset, *options):
    exits = f"--trainer.callbacks=[{__name__}.ExitAtFirstStep]"
    return seconds(command, "fit", preset, "--data.root=data", "--out=run", exits, *options)
