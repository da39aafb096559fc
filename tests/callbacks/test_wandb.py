import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sedmeta.config.presets import EXPERIMENTS
from tests.callbacks.wandb_files import offline_runs
from tests.quick import SMALL_MAML
from tests.runs.processes import command_for


def test_wandb_gets_config_losses_task_weights_and_metrics(sedmeta, class_folders, tmp_path):
    command = ["fit", "maml_gb/demo", "--out", tmp_path, "--data.root", class_folders, *SMALL_MAML]
    results = sedmeta(*command, "--wandb", "birds").json
    [logged] = offline_runs(tmp_path)
    assert logged.run.project == "birds"
    assert logged.config["model.inner_steps"] == 1
    latest = {name: value for row in logged.rows for name, value in row.items()}
    assert {"train/loss", "train/gradient_norm", "val/acc"} <= set(latest)
    assert (latest["task_weight._type"], sum(latest["task_weight.values"])) == ("histogram", 3)
    assert "task_weight/0" not in latest
    assert latest["test/acc"] == results["acc"]
    assert {"test/per_class._type", "test/confusion._type"} <= set(latest)


def test_a_resumed_detector_is_one_run_with_media_and_an_artifact(sedmeta, request, tmp_path):
    command = [
        *command_for("mmt", request),
        "--out",
        tmp_path,
        "--wandb",
        "lab/birds",
        "--wandb.offline",
    ]
    sedmeta(*command, "--wandb.group", "seeds", "--wandb.tags", "a", "b")
    sedmeta(*command, "--wandb.artifacts", "--trainer.max_steps=5")
    first, second = offline_runs(tmp_path)
    assert (first.run.entity, first.run.run_group, first.run.tags) == ("lab", "seeds", ["a", "b"])
    assert first.run.run_id == second.run.run_id
    assert second.run.resume  # or `wandb sync` would put it in the place of the first
    assert not list(tmp_path.rglob("*.wav"))
    assert [[a.type for a in run.artifacts].count("model") for run in (first, second)] == [0, 1]
    logged = {name.removesuffix("._type") for row in second.rows for name in row}
    assert {"test/per_class", "test/psd_roc", "test/confusion", "test/timelines"} <= logged
    assert max(row["step"] for row in second.rows) == 5


@pytest.mark.parametrize("broken", ["wandb.init", "wandb.Run.log", "wandb.Table"])
def test_losing_wandb_does_not_lose_the_run(sedmeta, request, tmp_path, monkeypatch, broken):
    def fail(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.setattr(broken, fail)
    outcome = sedmeta(*command_for("maml_gb", request), "--out", tmp_path, "--wandb", "birds")
    assert outcome.json
    assert outcome.err.count("W&B failed") == 1


def test_the_sweep_files_command_runs_as_an_agent_starts_it(esc50, tmp_path):
    sweep = yaml.safe_load((EXPERIMENTS / "templates/wandb_sweep.yml").read_text())
    assert sweep["command"][-1] == "${args}"
    chosen = [f"--{name}=0.125" for name in sweep["parameters"]]
    agent = {"DATA": str(esc50), "WANDB_RUN_ID": "abc123", "WANDB_PROJECT": "birds"}
    agent["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.check_call(
        [*sweep["command"][:-1], *chosen, *SMALL_MAML], cwd=tmp_path, env=os.environ | agent
    )
    [logged] = offline_runs(tmp_path / "runs" / "abc123")
    assert (logged.run.run_id, logged.config["model.inner_rate"]) == ("abc123", 0.125)
    assert any(sweep["metric"]["name"] in row for row in logged.rows)
