"""Training on CUDA, through the command line."""

import os
import re
import subprocess
import sys
from unittest import mock

import pytest
import torch
import yaml
from lightning import Callback

from sedmeta.config.presets import EXPERIMENTS
from sedmeta.ops.ranks import gather_rows
from tests import pretrained
from tests.callbacks.wandb_files import offline_runs
from tests.emulated_cuda.presets import (
    MAIN_PRESETS,
    MAML,
    PRESETS,
    assert_equals_the_cpu,
    in_float64,
    starts,
)
from tests.emulated_cuda.process import counts_in
from tests.runs.processes import finish, start

pytestmark = pytest.mark.gpu

GRU = ["--model.backbone=tests.user_backbones.Recurrent", "--model.frontend.hop=1024"]


@pytest.mark.parametrize("preset", PRESETS)
def test_each_method_trains_resumes_and_repeats_its_test(cuda, fit_command, preset, tmp_path):
    command = [*fit_command(preset), "--out", tmp_path]
    assert cuda(*command, "--trainer.max_steps=2").json
    results = cuda(*command, "--trainer.max_steps=3").json
    assert [(s["step"], s["device"]) for s in starts(tmp_path)] == [(0, "cuda:0"), (2, "cuda:0")]
    assert all(0 <= value <= 1 for value in results.values())
    assert cuda("test", tmp_path).json == results


@pytest.mark.parametrize(
    "preset", [*MAIN_PRESETS, "meta_curvature/esc50", "best/esc50", "mmt/conformer", "best/mmt"]
)
def test_a_float64_run_equals_the_cpus(sedmeta, cuda, fit_command, preset, tmp_path):
    """A value that was frozen at a graph's capture would part them."""
    command = in_float64(fit_command(preset))
    outcome = cuda(*command, "--out", tmp_path / "run")
    assert_equals_the_cpu(sedmeta, command, tmp_path / "run", outcome.json)
    if cuda.emulated and preset != "best/esc50":
        # Self-training starts a new graph at its third step.
        assert counts_in(outcome.err)["graph replays"] >= (2 if preset == "best/mmt" else 3)


@pytest.mark.parametrize("preset", [*MAIN_PRESETS, "meta_baseline/esc50", "best/maml_gb"])
def test_two_ranks_in_float64_equal_the_cpu(sedmeta, cuda, fit_command, preset, tmp_path):
    command = in_float64(fit_command(preset))
    first, second = cuda.two_ranks(*command, "--out", tmp_path / "run")
    assert (second.status, second.out) == (0, ""), second.err
    assert_equals_the_cpu(sedmeta, command, tmp_path / "run", first.json)
    assert starts(tmp_path / "run")[0]["ranks"] == 2
    assert not cuda.emulated or counts_in(second.err)["collectives"] > 7


@pytest.mark.parametrize(("batch_norm", "most"), [("shared", 28), ("per_rank", 6)])
def test_ranks_meet_seldom_and_keep_their_graph(cuda, fit_command, batch_norm, most, tmp_path):
    """With the paper's seven blocks, at a step that is replayed."""
    blocks = [
        f"--model.backbone.widths={[2] * 7}",
        f"--model.backbone.pools={[[8, 8]] + [[1, 1]] * 6}",
        "--model.backbone.layers=1",
    ]
    options = [*blocks, f"--model.batch_norm={batch_norm}", "--trainer.max_steps=5"]
    options += ["--trainer.limit_val_batches=0", "--trainer.limit_test_batches=0"]
    watch = f"--trainer.callbacks=[{__name__}.CountsCollectives]"
    for outcome in cuda.two_ranks(*fit_command("mmt/crnn"), *options, watch, "--out", tmp_path):
        assert outcome.status == 0, outcome.err
        assert f"Step 5: {most} collectives, and the ranks agree." in outcome.err
    assert starts(tmp_path)[0]["fast_paths"]["cuda_graph"] == "used"


class CountsCollectives(Callback):
    def on_train_batch_start(self, *_):
        self.patch = mock.patch("torch.distributed.all_reduce", wraps=torch.distributed.all_reduce)
        self.calls = self.patch.start()

    def on_train_batch_end(self, trainer, model, *_):
        self.patch.stop()
        state = torch.cat([own.flatten().float() for own in model.networks.state_dict().values()])
        if (gather_rows(state[None], 2) == state).all():
            said = f"Step {trainer.global_step}: {self.calls.call_count} collectives"
            print(f"{said}, and the ranks agree.", file=sys.stderr)


@pytest.mark.parametrize("preset", MAIN_PRESETS)
def test_two_nodes_started_separately_train_a_users_gru(cuda, fit_command, preset, tmp_path):
    first, second = cuda.two_nodes(*fit_command(preset, GRU), "--out", tmp_path)
    assert (second.status, second.out) == (0, ""), second.err
    assert all(0 <= value <= 1 for value in first.json.values())
    assert (starts(tmp_path)[0]["ranks"], starts(tmp_path)[0]["device"]) == (2, "cuda:0")


def test_the_trainer_starts_a_process_for_each_card(cuda, fit_command, tmp_path):
    if torch.cuda.device_count() == 1:
        pytest.skip("needs two GPUs")
    command = [*fit_command("maml_gb/esc50"), "--out", tmp_path, "--trainer.devices=2"]
    emulation = {"launcher": ("-m", "tests.emulated_cuda"), "CUDA_VISIBLE_DEVICES": "0,1"}
    assert finish(start(*command, **emulation if cuda.emulated else {})).json
    assert (starts(tmp_path)[0]["ranks"], starts(tmp_path)[0]["device"]) == (2, "cuda:0")


@pytest.mark.parametrize("preset", MAIN_PRESETS)
def test_a_t4_trains_in_float32(cuda, fit_command, preset, tmp_path):
    if not cuda.emulated and torch.cuda.get_device_capability() >= (8, 0):
        pytest.skip("this card has bfloat16")
    assert cuda(
        *fit_command(preset), "--out", tmp_path, "--trainer.max_steps=5", EMULATED_CARD="T4"
    ).json
    assert (starts(tmp_path)[0]["device"], starts(tmp_path)[0]["precision"]) == (
        "cuda:0",
        "32-true",
    )


@pytest.mark.parametrize("preset", MAIN_PRESETS)
def test_a_pretrained_encoder_trains(cuda, fit_command, preset, tmp_path):
    """Frozen under MAML, where the device computes its embeddings, and fine-tuned to detect."""
    folder = pretrained.save_small_model("whisper", tmp_path / "whisper")
    frozen = preset == "maml_gb/esc50"
    parts = ("Embeddings", "EmbeddingAdapter") if frozen else ("Features", "HuggingFaceEncoder")
    options = [f"--model.frontend=sedmeta.backbones.HuggingFace{parts[0]}"]
    options += [f"--model.backbone=sedmeta.backbones.{parts[1]}", "--model.inner_rate=0.01"]
    options += [f"--model.frontend.model={folder}"] + [f"--model.backbone.model={folder}"] * (
        not frozen
    )
    command = [
        word for word in fit_command(preset, options) if not re.search("mels=|hop=", str(word))
    ]
    assert cuda(*command, "--out", tmp_path / "run").json
    assert starts(tmp_path / "run")[0]["device"] == "cuda:0"


def test_wandb_gets_a_detectors_metrics_and_media(cuda, fit_command, tmp_path):
    results = cuda(*fit_command("mmt/crnn"), "--out", tmp_path, "--wandb=birds").json
    [logged] = offline_runs(tmp_path)
    latest = {name: value for row in logged.rows for name, value in row.items()}
    assert latest["test/psds1"] == results["psds1"]
    assert "test/timelines._type" in latest


def test_the_wandb_sweep_templates_command_runs_as_an_agent_gives_it(cuda, esc50, tmp_path):
    sweep = yaml.safe_load((EXPERIMENTS / "templates/wandb_sweep.yml").read_text())
    module = "tests.emulated_cuda" if cuda.emulated else "sedmeta"
    (tmp_path / "sedmeta").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m {module} "$@"\n')
    (tmp_path / "sedmeta").chmod(0o755)
    words = [*sweep["command"][:-1], *(f"--{name}=0.125" for name in sweep["parameters"]), *MAML]
    agent = {"DATA": str(esc50), "WANDB_RUN_ID": "abc123", "WANDB_PROJECT": "birds"}
    agent |= {"WANDB_SWEEP_ID": "xyz789", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    agent |= {"CUDA_VISIBLE_DEVICES": "0"} if cuda.emulated else {}
    subprocess.run(words, cwd=tmp_path, env=os.environ | agent, check=True, timeout=300)
    [logged] = offline_runs(tmp_path / "runs/abc123")
    assert (logged.run.run_id, logged.config["model.inner_rate"]) == ("abc123", 0.125)
    assert any(sweep["metric"]["name"] in row for row in logged.rows)
    assert starts(tmp_path / "runs/abc123")[0]["device"] == "cuda:0"
