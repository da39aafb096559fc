import shutil
import sys

import pytest

from sedmeta.tables.events import read_event_table
from tests import docs, generated, quick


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
        shorter = (
            []
            if command[0] != "fit"
            else quick.DETECTION
            if "mmt" in command[1]
            else quick.FEW_SHOT
        )
        outcome = sedmeta(*command, *shorter)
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
