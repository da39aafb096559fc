import json
import os
import signal
import subprocess
import sys

import pytest
import torch

from sedmeta.config.presets import EXPERIMENTS
from tests.callbacks.wandb_files import offline_runs
from tests.quick import FEW_SHOT
from tests.runs.processes import (
    EXACT,
    METHODS,
    as_nodes,
    as_torchrun,
    command_for,
    finish,
    free_port,
    results_of,
    run_ranks,
    start,
    weights,
)

SABOTAGE = "--trainer.callbacks=[tests.runs.saboteurs.Sabotage]"


def exact_command(method, request):
    detection = ["--model.backbone.dropout=0", "--data.filter_db=3"] if method == "mmt" else []
    return [*command_for(method, request), *EXACT, *detection, "--trainer.max_steps=5"]


def assert_equals_one_process(sedmeta, command, run, results):
    alone = run.with_name("alone")
    assert results == pytest.approx(sedmeta(*command, "--out", alone).json, abs=1e-9)
    torch.testing.assert_close(weights(run), weights(alone), atol=1e-8, rtol=0)


@pytest.mark.parametrize("method", METHODS)
def test_three_ranks_equal_one_process(sedmeta, method, request, tmp_path):
    command, run = exact_command(method, request), tmp_path / "run"
    options = ["--out", run, "--trainer.devices=3", "--wandb=birds"]
    first, *_ = run_ranks(as_torchrun(3), *command, *options, SEDMETA_CACHE=tmp_path / "cache")
    assert_equals_one_process(sedmeta, command, run, first.json)
    assert len(offline_runs(run)) == 1
    assert len(list((tmp_path / "cache").rglob("*.keys.npy"))) == 1  # one rank built the store


@pytest.mark.parametrize("method", METHODS)
def test_two_nodes_started_separately_equal_one_process(sedmeta, method, request, tmp_path):
    command, run = exact_command(method, request), tmp_path / "run"
    first, second = run_ranks(as_nodes(2), *command, "--out", run, "--trainer.num_nodes=2")
    assert second[:2] == (0, "")
    assert_equals_one_process(sedmeta, command, run, first.json)


def test_a_double_backward_under_torchrun_equals_one_process(sedmeta, request, tmp_path):
    command = [
        *exact_command("mmt", request),
        "--model.backbone=sedmeta.backbones.Conformer",
        "--model.backbone.dropout=0",
    ]
    command += [
        "--model.backbone.widths=[4]",
        "--model.backbone.pools=[[2,8]]",
        "--model.backbone.width=8",
    ]
    command += ["--model.backbone.blocks=1", "--model.joint_pass=false"]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    torchrun += [f"--master-port={free_port()}", "-m", "sedmeta"]
    results = results_of(start(*command, "--out", tmp_path / "run", launcher=torchrun))
    assert_equals_one_process(sedmeta, command, tmp_path / "run", results)


def test_a_signal_to_one_rank_saves_and_the_run_continues_on_one_device(sedmeta, request, tmp_path):
    command, run = [*exact_command("mmt", request), SABOTAGE], tmp_path / "run"
    status, _, err = finish(
        start(*command, "--out", run, "--trainer.devices=2", SABOTAGE="SIGTERM 2 1")
    )
    assert (status, "Traceback" in err) == (128 + signal.SIGTERM, False), err
    resumed = sedmeta(*command, "--out", run)
    assert "Resuming at step 3" in resumed.err
    assert_equals_one_process(sedmeta, command, run, resumed.json)


def test_more_ranks_than_clips_are_refused_once(request, tmp_path):
    command = [*command_for("mmt", request), "--out", tmp_path, "--trainer.accelerator=cpu"]
    status, _, err = finish(start(*command, "--trainer.devices=2", "--data.weak_batch=1"))
    assert (status, err.count("Use --data.weak_batch 2"), "Traceback" in err) == (1, 1, False), err


def test_the_slurm_template_requeues_a_run_that_sigusr1_stopped(sedmeta, request, tmp_path):
    """srun and scontrol are stood in for by scripts that set what SLURM sets."""
    scripts = {
        "sedmeta": f'exec {sys.executable} -m sedmeta "$@"',
        "srun": 'export SLURM_STEP_ID=0; SLURM_PROCID=1 SLURM_LOCALID=1 "$@" & '
        'SLURM_PROCID=0 SLURM_LOCALID=0 "$@"; s=$?; wait; exit $s',
        "scontrol": f'echo "$@" > {tmp_path}/scontrol.log',
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    slurm = {"JOB_ID": "77", "JOB_NAME": "fit", "NODEID": "0", "NODELIST": "127.0.0.1"}
    slurm |= {"JOB_NUM_NODES": "1", "NNODES": "1", "NTASKS": "2", "NTASKS_PER_NODE": "2"}
    environment = os.environ | {f"SLURM_{name}": value for name, value in slurm.items()}
    environment |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SABOTAGE": "SIGUSR1 1 0"}
    environment |= {"MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    command, run = [*exact_command("maml_gb", request), SABOTAGE], tmp_path / "run"
    job = ["bash", EXPERIMENTS / "templates/slurm.sbatch", *command[1:], "--out", run]
    assert subprocess.run(job, env=environment, timeout=300).returncode == 128 + signal.SIGUSR1
    assert (tmp_path / "scontrol.log").read_text() == "requeue 77\n"
    assert json.loads((run / "run.json").read_text())["starts"][0]["ranks"] == 2
    assert_equals_one_process(sedmeta, command, run, sedmeta(*command, "--out", run).json)


@pytest.mark.parametrize(
    "options",
    [
        ["best/esc50", "--model.backbone.widths=[4,4,4]", "--data.augment_support=test"],
        ["meta_baseline/esc50", "--model.backbone.width=4"],
    ],
)
def test_embedding_methods_on_two_ranks_equal_one_process(sedmeta, esc50, tmp_path, options):
    command = ["fit", *options, "--data.root", esc50, *FEW_SHOT, *EXACT, "--model.frontend.mels=24"]
    first, _ = run_ranks(as_torchrun(2), *command, "--out", tmp_path / "run", "--trainer.devices=2")
    assert_equals_one_process(sedmeta, command, tmp_path / "run", first.json)
