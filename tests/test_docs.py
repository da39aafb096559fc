import shutil
import signal
import sys

import pytest
import torch

from sedmeta.tables.events import read_event_table
from tests import docs, generated, quick
from tests.callbacks.wandb_files import offline_runs
from tests.runs.processes import EXACT, finish, start, weights


@pytest.fixture
def workplace(tmp_path, monkeypatch, class_folders, recordings):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "clips").symlink_to(class_folders)
    (tmp_path / "recordings").symlink_to(recordings)
    return tmp_path


def test_the_backbone_page(sedmeta, workplace):
    (workplace / "my_networks.py").write_text(docs.blocks("backbones.md", "python")[0])
    for command in docs.commands("backbones.md"):
        outcome = sedmeta(*shortened(command))
        assert outcome.status == 0, outcome


def test_the_python_page(workplace):
    names = {}
    exec(docs.blocks("python.md", "python")[0], names)
    assert names["sedmeta"].evaluate("mine.ckpt") == names["model"].results


def test_the_detector_tutorial(sedmeta, workplace, recordings):
    for kind in range(6):
        generated.write_sound(workplace / f"events/{kind % 2}/{kind}.wav", kind % 2, 0.3, seed=kind)
    shutil.copytree(recordings / "unlabelled", workplace / "field")
    shorter = {"synthesize": ["--clips=10", "--seconds=1"], "fit": quick.DETECTION}
    for command in docs.commands("tutorial-detector.md"):
        outcome = sedmeta(*command, *shorter.get(command[0], []))
        assert outcome.status == 0, outcome
    assert (
        len(read_event_table(workplace / "events.csv").files)
        == len(list(workplace.glob("events_plots/*")))
        == 7
    )


def test_the_find_tutorial(sedmeta, workplace):
    (workplace / "season").mkdir()
    generated.write_calls(workplace / "dawn.wav", count=12)
    generated.write_calls(workplace / "season/dusk.wav", count=10, seed=1)
    (workplace / "dawn.Table.1.selections.txt").write_text(
        docs.blocks("tutorial-find.md", "tsv")[0]
    )
    for command in docs.commands("tutorial-find.md"):
        assert sedmeta(*command).status == 0
    tables = [read_event_table(workplace / name) for name in ("found.selections.txt", "season.csv")]
    assert [(table.format, len(table.events)) for table in tables] == [("raven", 7), ("task4", 17)]


@pytest.fixture
def extensions(workplace):
    names = "my_plug_ins", "my_few_shot", "my_detection"
    for name, code in zip(names, docs.blocks("extending.md", "python"), strict=True):
        (workplace / f"{name}.py").write_text(code)
    return docs.commands("extending.md")


def shortened(command):
    if command[0] != "fit":
        return command
    return [*command, *(quick.DETECTION if "mmt" in command[1] else quick.FEW_SHOT)]


def test_the_extending_page(sedmeta, extensions):
    for command in extensions:
        outcome = sedmeta(*shortened(command))
        assert outcome.status == 0, outcome


@pytest.mark.parametrize("example", ["plugged", "matching", "pseudo"])
def test_an_extension_gets_ranks_resume_and_wandb(
    sedmeta, extensions, workplace, example, monkeypatch
):
    command = shortened(next(own for own in extensions if f"runs/{example}" in own))
    command += [
        *EXACT,
        "--trainer.max_steps=4",
        "--trainer.callbacks=[tests.runs.saboteurs.Sabotage]",
    ]
    command += ["--model.backbone.dropout=0"] if "mmt" in command[1] else []
    command += ["--model.confidence=0.6"] if example == "pseudo" else []
    expected = sedmeta(*command, "--out=whole").json
    status, _, err = finish(start(*command, "--trainer.devices=2", SABOTAGE="SIGTERM 2 0"))
    assert status == 128 + signal.SIGTERM, err
    assert sedmeta(*command, "--wandb=birds").json == pytest.approx(expected, abs=1e-9)
    run = workplace / "runs" / example
    torch.testing.assert_close(weights(run), weights(workplace / "whole"), atol=1e-8, rtol=0)
    logged = {name for row in offline_runs(run)[0].rows for name in row}
    assert {"train/loss", "test/per_class._type"} <= logged
    assert ("train/pseudo_loss" in logged) == (example == "pseudo")
