"""Sweeps that are stopped, requeued, or given again after something has changed."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
from lightning import Callback

from sedmeta.studies import sweep_workers
from tests import quick
from tests.emulated_cuda.forks import Fork, command
from tests.generated import write_sound
from tests.runs.processes import finish

ENDLESS = ["--trainer.max_steps=100000", "--data.steps_per_epoch=100000"]
WATCHED = f"--trainer.callbacks=[{__name__}.LeavesItsProcessId]"


class LeavesItsProcessId(Callback):
    """In a file in the folder that WORKERS names, once a step is done."""

    def on_train_batch_end(self, *_):
        Path(os.environ["WORKERS"], str(os.getpid())).touch()


@pytest.fixture
def sweep(tmp_path, class_folders):
    plan = "seeds: [0, 1, 2]\noptions: {preset: maml_gb/demo}\nalso_test: {esc50: folders}"
    (tmp_path / "plan.yml").write_text(plan)
    places = ["--out", tmp_path / "out", "--data.root", class_folders]
    return ["sweep", tmp_path / "plan.yml", *places, *quick.SMALL_MAML]


def as_at_a_terminal(start_method):
    """In a process group of its own. Workers are really spawned, but forked ones are quicker."""
    os.setsid()
    sweep_workers._START_METHOD = start_method


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def has_ended(pid):
    state = subprocess.run(["ps", "-ostat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


@pytest.mark.parametrize(
    ("number", "send", "jobs"),
    [(signal.SIGINT, os.killpg, 2), (signal.SIGTERM, os.kill, 1), (signal.SIGKILL, os.kill, 1)],
)
def test_a_signal_saves_each_run_ends_its_worker_and_begins_no_other(
    sweep, number, send, jobs, tmp_path
):
    (workers := tmp_path / "workers").mkdir()
    words = [*sweep, *ENDLESS, WATCHED, "--jobs", jobs]
    prepare = partial(as_at_a_terminal, "spawn" if number == signal.SIGTERM else "fork")
    parent = Fork(command(*words, prepare=prepare), WORKERS=workers)
    try:
        wait_until(lambda: len(list(workers.iterdir())) == jobs)
        send(parent.process.pid, number)
        outcome = finish(parent)
        wait_until(lambda: all(has_ended(worker.name) for worker in workers.iterdir()))
    except BaseException:
        os.killpg(parent.process.pid, signal.SIGKILL)
        raise
    assert outcome.status == (-number if number == signal.SIGKILL else 128 + number)
    assert "Traceback" not in outcome.err
    assert [len(list(tmp_path.rglob(name))) for name in ("run.json", "last.ckpt")] == [jobs, jobs]


class DiesWithSeedOne(Callback):
    def on_train_start(self, *_):
        if os.environ["PL_GLOBAL_SEED"] == "1":
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_run_is_named_and_the_rest_are_made(sedmeta, sweep, forked_workers, tmp_path):
    message = sedmeta(*sweep, f"--trainer.callbacks=[{__name__}.DiesWithSeedOne]").refusal
    assert "runs/seed1: It was killed" in message
    assert sorted(p.parent.name for p in tmp_path.rglob("metrics.json")) == ["seed0", "seed2"]


def test_within_a_slurm_job_each_run_is_one_process(sweep):
    work = command(*sweep, "--seeds", 0, prepare=partial(as_at_a_terminal, "fork"))
    outcome = finish(Fork(work, SLURM_NTASKS=8, SLURM_PROCID=0))
    assert outcome.status == 0, outcome.err
    assert "--ntasks=1" in finish(Fork(work, SLURM_NTASKS=8, SLURM_PROCID=1)).refusal


def test_another_corpus_is_tested_again_only_when_it_or_the_run_has_changed(
    sedmeta, sweep, esc50, forked_workers, tmp_path
):
    root = shutil.copytree(esc50, tmp_path / "esc50")
    sweep += ["--seeds", 0, f"--root=esc50={root}"]

    def tested_at(*options):
        outcome = sedmeta(*sweep, *options)
        assert outcome.status == 0, outcome.err
        return (tmp_path / "out/runs/seed0/tests/esc50/metrics.json").stat().st_mtime_ns

    first = tested_at()
    assert tested_at() == first
    assert "Every run is finished" in sedmeta(*sweep, "--slurm").err
    shutil.copy(root / "meta/esc50.csv", root / "notes.txt")
    assert "Submit the 1 unfinished" in sedmeta(*sweep, "--slurm").err
    assert first < tested_at() < tested_at("--trainer.max_steps=4")


@pytest.mark.parametrize("where", [[], ["--slurm"]])
def test_a_finished_sweep_hides_no_change(
    sedmeta, sweep, class_folders, where, forked_workers, tmp_path
):
    root = shutil.copytree(class_folders, tmp_path / "own")
    sweep += ["--data.root", root, "--seeds", 0]
    assert sedmeta(*sweep).status == 0
    refusal = sedmeta(*sweep, *where, "--model.inner_rate=0.2").refusal
    assert "runs/seed0: " in refusal
    assert "model.inner_rate was 0.4 and is now 0.2" in refusal
    assert "Submit the 1 unfinished" in sedmeta(*sweep, "--slurm", "--trainer.max_steps=4").err
    write_sound(root / "low_tone/new.wav", seed=99)
    assert "other data" in sedmeta(*sweep, *where).refusal


def test_an_arrays_task_is_requeued_resumes_and_then_has_nothing_to_do(
    sedmeta, sweep, esc50, tmp_path
):
    """Scripts stand in for srun and scontrol."""
    scripts = {
        "sedmeta": f'exec "{sys.executable}" -m sedmeta "$@"',
        "srun": 'SLURM_STEP_ID=0 exec "$@"',
        "scontrol": f'echo "$@" >> "{tmp_path}/scontrol.log"',
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    sabotage = "--trainer.callbacks=[tests.runs.saboteurs.Sabotage]"
    sedmeta(*sweep, "--slurm", f"--root=esc50={esc50}", sabotage)
    array, run = tmp_path / "out/array.sbatch", tmp_path / "out/runs/seed2"
    for option in ("--time=04:00:00", "--signal=USR1@120", "--requeue", "--open-mode=append"):
        assert f"\n#SBATCH {option}\n" in array.read_text()
    assert "-per-node" not in array.read_text()

    def task(**variables):
        slurm = {"JOB_ID": "77", "ARRAY_JOB_ID": "77", "ARRAY_TASK_ID": "2", "JOB_NAME": "array"}
        slurm |= {"NTASKS": "1", "PROCID": "0", "LOCALID": "0", "NODEID": "0"}
        variables |= {f"SLURM_{name}": value for name, value in slurm.items()}
        variables["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
        return subprocess.run(["bash", array], env=os.environ | variables, timeout=300).returncode

    assert task(SABOTAGE="SIGUSR1 0 0") == 128 + signal.SIGUSR1
    assert task() == 0
    results = {path: path.stat().st_mtime_ns for path in run.rglob("metrics.json")}
    assert task() == 0
    assert {path: path.stat().st_mtime_ns for path in run.rglob("metrics.json")} == results
    assert len(results) == 2
    assert [s["step"] for s in json.loads((run / "run.json").read_text())["starts"]] == [0, 1]
    assert (tmp_path / "scontrol.log").read_text() == "requeue 77_2\n"
