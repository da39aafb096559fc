"""Whole runs: the share of validation, sweeps, reports and the demo."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sedmeta.studies.demo import write_recordings
from sedmeta.synthesis.toy_sounds import write_class_folders
from tests import generated, quick
from tests.benchmarks.rows import ON_GPU, Row, command, new_folder, seconds
from tests.benchmarks.training import EpochTimer, ValidationTimer, through_fit

DATA = Path("data")
SWEEP = "seeds: [0, 1, 2]\noptions: {preset: maml_gb/demo}\ngrid: {data.shots: [1, 2]}\n"
QUICK = [*quick.FEW_SHOT, "--trainer.max_steps=20", "--data.steps_per_epoch=10"]


def validation(preset, prepare):
    """A ratio above 5.7 is a share below 15%."""
    return Row(
        f"validation, {preset}",
        lambda: through_fit(ValidationTimer, preset, {"data.steps_per_epoch": 2}),
        {"the steps between two": lambda: through_fit(EpochTimer, preset)},
        prepare,
    )


def esc50_sized():
    generated.esc50(DATA, 40, 5, training_classes=35)


def desed_sized():
    """DESED's 1,168 validation clips, and few of any other kind."""
    generated.desed(DATA, 32, 10, validation_clips=1168)


def write_sweep():
    write_class_folders(DATA)
    Path("sweep.yml").write_text(SWEEP)


def sweep(out):
    command("sweep", "sweep.yml", "--data.root=data", "--out", out, *QUICK)


def one_by_one():
    for seed in range(3):
        for shots in (1, 2):
            options = *QUICK, f"--seed_everything={seed}", f"--data.shots={shots}"
            command("fit", "maml_gb/demo", "--data.root=data", "--out", new_folder(), *options)


def two_at_once(environment):
    def fit(out):
        command("fit", "mmt/demo", "--data.root=data", "--out", out, "--trainer.max_steps=40")

    def both():
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(fit, [new_folder(), new_folder()]))

    os.environ.update(environment)
    return seconds(both)


def whole_run():
    return seconds(
        lambda: command("fit", "maml_gb/esc50", "--data.root=data", "--out", new_folder())
    )


ROWS = [
    validation("maml_gb/esc50", esc50_sized),
    validation("maml_gb/esc50_cpu", esc50_sized),
    validation("maml_gb/demo", lambda: write_class_folders(DATA)),
    validation("best/esc50", esc50_sized),
    validation("dcase2021/crnn", desed_sized),
    validation("mmt/crnn_cpu", desed_sized),
    validation("mmt/demo", lambda: write_recordings(DATA)),
    Row(
        "`sweep`, 6 runs of 20 steps",
        lambda: seconds(lambda: sweep(new_folder())),
        {"a `fit` for each": lambda: seconds(one_by_one)},
        write_sweep,
    ),
    Row(
        "two `fit`s at once, 40 steps each",
        lambda: two_at_once({}),
        {"OpenMP's default waiting": lambda: two_at_once({"GOMP_SPINCOUNT": "300000"})},
        lambda: write_recordings(DATA),
    ),
    Row(
        "`report`, 6 runs",
        lambda: seconds(command, "report", "runs"),
        prepare=lambda: (write_sweep(), sweep("runs")),
    ),
    Row("`demo`", lambda: seconds(command, "demo")),
    Row(
        "`check --backbone`",
        lambda: seconds(command, "check", "--backbone=tests.user_backbones.PaperSized"),
    ),
    Row("`list`", lambda: seconds(command, "list")),
]
if ON_GPU:  # a CPU would take hours
    ROWS.append(
        Row(
            "`fit maml_gb/esc50`, from audio files to the test",
            whole_run,
            prepare=lambda: generated.esc50(DATA, 40, 5, 44_100, training_classes=35),
        )
    )
