import sys

import pytest

from tests import docs, quick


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
