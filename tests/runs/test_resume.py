import json
import shutil
import signal

import pytest
import torch

from sedmeta.runs.folder import RunFolder
from tests.generated import write_sound
from tests.runs.processes import METHODS, command_for, run_ranks, weights

SCHEDULE = [
    *("--trainer.callbacks=[tests.runs.saboteurs.Sabotage]", "--trainer.accelerator=cpu"),
    *("--trainer.max_steps=11", "--data.steps_per_epoch=3", "--trainer.log_every_n_steps=1"),
]


def assert_as_never_stopped(sedmeta, command, run):
    results, whole = sedmeta(*command, "--out", run).json, run.with_name("whole")
    assert results == sedmeta(*command, "--out", whole).json
    for name in ("last", "best"):
        torch.testing.assert_close(weights(run, name), weights(whole, name), atol=0, rtol=0)
    assert (run / "metrics.csv").read_text() == (whole / "metrics.csv").read_text()


@pytest.mark.parametrize("method", METHODS)
def test_a_run_killed_again_and_again_ends_bit_for_bit_the_same(sedmeta, method, request, tmp_path):
    command = [*command_for(method, request), *SCHEDULE, "--data.cache", tmp_path / "cache"]
    for sabotage, minutes in [
        ("kill_in_store 0", 9),
        ("SIGKILL 4", 0),
        ("kill_in_checkpoint 7", 9),
        ("kill_in_test 0", 9),
    ]:
        options = ["--out", tmp_path / "run", "--checkpoint_minutes", minutes]
        [(status, _, err)] = run_ranks([{}], *command, *options, SABOTAGE=f"{sabotage} 0")
        assert status == -signal.SIGKILL, err
    assert_as_never_stopped(sedmeta, command, tmp_path / "run")
    starts = json.loads((tmp_path / "run/run.json").read_text())["starts"]
    assert [start["step"] for start in starts] == [0, 4, 6, 11]


@pytest.mark.parametrize("method", METHODS)
def test_a_run_stopped_after_every_step_ends_the_same(
    sedmeta, method, request, tmp_path, monkeypatch
):
    command = [*command_for(method, request), *SCHEDULE]
    for step in range(11):
        monkeypatch.setenv("SABOTAGE", f"SIGTERM {step} 0")
        assert sedmeta(*command, "--out", tmp_path / "run").status == 128 + signal.SIGTERM
    monkeypatch.delenv("SABOTAGE")
    assert_as_never_stopped(sedmeta, command, tmp_path / "run")


def test_a_full_disk_leaves_the_last_checkpoint_whole(sedmeta, request, tmp_path):
    command = [*command_for("mmt", request), *SCHEDULE]
    [(status, _, err)] = run_ranks(
        [{"SABOTAGE": "full_disk 4 0"}], *command, "--out", tmp_path / "run"
    )
    assert (status, "Cannot write" in err, "Traceback" in err) == (1, True, False), err
    assert sorted(path.name for path in (tmp_path / "run/checkpoints").iterdir()) == [
        "best.ckpt",
        "last.ckpt",
    ]
    assert_as_never_stopped(sedmeta, command, tmp_path / "run")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("logged_every", [1, 100])
def test_a_nan_stops_the_run_and_spares_the_checkpoint(
    sedmeta, method, logged_every, request, tmp_path, monkeypatch
):
    monkeypatch.setenv("SABOTAGE", "nan 4 0")
    command = [
        *command_for(method, request),
        *SCHEDULE,
        f"--trainer.log_every_n_steps={logged_every}",
    ]
    assert "nan" in sedmeta(*command, "--out", tmp_path).refusal.lower()
    assert all(values.isfinite().all() for values in weights(tmp_path).values())


@pytest.mark.parametrize("first", [3, 4])
def test_a_finished_run_takes_more_steps_and_keeps_its_results(sedmeta, request, tmp_path, first):
    command = [*command_for("maml_gb", request), "--out", tmp_path]
    results = sedmeta(*command, "--trainer.max_steps", first).json
    assert f"Resuming at step {first}" in sedmeta(*command, "--trainer.max_steps=7").err
    assert json.loads((tmp_path / f"metrics_step{first}.json").read_text()) == results
    assert torch.load(tmp_path / "checkpoints/last.ckpt")["global_step"] == 7


def test_data_may_move_but_not_change(sedmeta, request, class_folders, tmp_path):
    command = [*command_for("maml_gb", request), "--out", tmp_path / "run"]
    sedmeta(*command)
    moved = shutil.copytree(class_folders, tmp_path / "moved")
    assert sedmeta(*command, "--data.root", moved, "--trainer.max_steps=4").json
    write_sound(moved / "low_tone" / "0.wav", seconds=1.0)
    assert "other data" in sedmeta(*command, "--data.root", moved, "--trainer.max_steps=5").refusal
    assert sedmeta(*command, "--data.root", class_folders, "--trainer.max_steps=4").json


def test_two_jobs_cannot_write_one_folder(sedmeta, request, tmp_path):
    with RunFolder(tmp_path).locked():
        assert "Another job" in sedmeta(*command_for("maml_gb", request), "--out", tmp_path).refusal
