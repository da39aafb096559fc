"""The presets at sizes that the emulation trains in a second, and what their runs hold."""

import json

import pytest
import torch

from tests import quick
from tests.runs.processes import weights

EPISODES = [*quick.FEW_SHOT, "--model.frontend.mels=16", "--data.test_tasks=3"]
MAML = [*EPISODES, "--model.inner_steps=1"]
CLIPS = [*quick.DETECTION, "--model.frontend.mels=16", "--data.steps_per_epoch=9"]
CLIPS += ["--model.frontend.hop=500"]
CLIPS += ["--model.backbone.widths=[4,4]", "--model.backbone.pools=[[4,4],[2,4]]"]
CRNN = [*CLIPS, "--model.backbone.hidden=4"]
CONFORMER = [*CLIPS, "--model.backbone.width=8", "--model.backbone.blocks=1"]
DILATED = [*CLIPS[:-2], "--model.backbone.widths=[4,4,4]", "--model.backbone.width=8"]
SMALL = "--model.backbone.width=8"
STAGED = ["--model.backbone.widths=[4,4,4]", "--stages.classifier.trainer.max_steps=2"]
STAGED += ["--stages.classifier.data.tasks=3", "--stages.classifier.model.class_shifts=[-2,2]"]
STAGED += ["--stages.classifier.model.dropout=0"]
PRESETS = {
    "maml_gb/esc50": [*MAML, SMALL],
    "maml/esc50": [*MAML, SMALL, "--model.second_order=true"],
    "meta_curvature/esc50": [*MAML, SMALL],
    "protonet/esc50": [*EPISODES, SMALL],
    "simpleshot/esc50": [*EPISODES, SMALL],
    "meta_baseline/esc50": [*EPISODES, SMALL],
    "best/esc50": [*EPISODES, "--model.backbone.widths=[4,4,4]"],
    "best/maml_gb": [*MAML, *STAGED],
    "mmt/crnn": CRNN,
    "mmt/conformer": CONFORMER,
    "meta/crnn": CRNN,
    "mean_teacher/crnn": CRNN,
    "supervised/conformer": CONFORMER,
    "best/desed": CRNN,
    "best/mmt": [*DILATED, "--model.self_training.start=0.2"],
}
MAIN_PRESETS = ["maml_gb/esc50", "mmt/crnn"]


def small_fit(preset, root, backbone=None):
    """The command that trains a preset, with its own backbone or with those options' one."""
    options = [option for option in PRESETS[preset] if not (backbone and "backbone" in option)]
    return ["fit", preset, "--data.root", root, *options, *(backbone or [])]


def starts(run):
    return json.loads((run / "run.json").read_text())["starts"]


def in_float64(command):
    """Without dropout, whose masks differ between devices and ranks."""
    has_own = command[1].startswith("mmt/") or command[1] == "best/desed"
    exact = ["--trainer.precision=64", "--trainer.max_steps=7", "--model.dropout=0"]
    return [*command, *exact, *["--model.backbone.dropout=0"] * has_own]


def assert_equals_the_cpu(sedmeta, command, run, results):
    on_cpu = run.with_name("on_cpu")
    expected = sedmeta(*command, "--out", on_cpu, "--trainer.accelerator=cpu").json
    assert results == pytest.approx(expected, abs=1e-6)
    torch.testing.assert_close(weights(run), weights(on_cpu), atol=1e-7, rtol=0, check_device=False)
