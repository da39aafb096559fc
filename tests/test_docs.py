import importlib
import json
import pkgutil
import re
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest
import torch

import sedmeta as package
from sedmeta.cli.entry import make_parser
from sedmeta.tables.events import read_event_table
from tests import docs, generated, quick
from tests.callbacks.wandb_files import offline_runs
from tests.runs.processes import EXACT, as_torchrun, run_ranks, weights


@pytest.fixture
def workplace(tmp_path, monkeypatch, class_folders, recordings):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "clips").symlink_to(class_folders)
    (tmp_path / "recordings").symlink_to(recordings)
    return tmp_path


def test_the_readme_prints_what_it_says_from_a_wheel_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.check_call(build, cwd=docs.DOCS.parent)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        tops = {name.split("/")[0] for name in wheel.namelist()}
        assert tops == {"sedmeta", f"sedmeta-{package.__version__}.dist-info"}
        wheel.extractall(tmp_path)
    code, expected = (docs.blocks("../README.md", kind)[0] for kind in ("python", "text"))
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, text=True, capture_output=True
    )
    assert not done.returncode and "TPU available" not in done.stderr, done.stderr
    # Another processor trains a slightly different model, so a time may round the other way.
    ours, theirs = (re.split(r"(\d\.\d)", text) for text in (done.stdout, expected))
    assert ours[::2] == theirs[::2]
    assert [*map(float, ours[1::2])] == pytest.approx([*map(float, theirs[1::2])], abs=0.11)
    for run, metric in {"maml_gb": "acc", "mmt": "event_f1"}.items():
        assert json.loads((tmp_path / "demo" / run / "metrics.json").read_text())[metric] > 0.6


def test_the_reference_names_every_export_under_its_package():
    page = (docs.DOCS / "api.md").read_text()
    sections = {own.split("\n")[0]: own for own in page.split("\n## ")[1:]}
    found = (own.name for own in pkgutil.walk_packages(package.__path__, "sedmeta.") if own.ispkg)
    packages = map(importlib.import_module, ["sedmeta", *found])
    exports = {own.__name__: own.__all__ for own in packages if hasattr(own, "__all__")}
    assert sections.keys() == exports.keys()
    for name, section in sections.items():
        assert not set(exports[name]) - set(re.findall(r"`(\w+)[(`]", section))


@pytest.mark.parametrize("page", docs.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    for target in re.findall(r'(?:\]\(|src=")(?!http)([^)"\s]+)', page.read_text()):
        file, _, heading = target.partition("#")
        path = page.parent / file if file else page
        assert path.exists() and (not heading or heading in docs.anchors(path)), target
    for command in docs.commands(page):
        parsed, rest = make_parser().parse_known_args(command)
        assert parsed.takes_options or not rest, command


def test_the_readme_lists_every_page_and_the_version_is_the_same_everywhere():
    readme, citation, changelog = (
        (docs.DOCS.parent / name).read_text()
        for name in ("README.md", "CITATION.cff", "CHANGELOG.md")
    )
    assert [own.name for own in docs.DOCS.glob("*.md") if f"docs/{own.name}" not in readme] == []
    assert f"\nversion: {package.__version__}\n" in citation
    assert f"\n## {package.__version__}\n" in changelog


def test_the_backbone_page(sedmeta, workplace):
    (workplace / "my_networks.py").write_text(docs.blocks("backbones.md", "python")[0])
    for command in docs.commands("backbones.md"):
        outcome = sedmeta(*shortened(command))
        assert outcome.status == 0, outcome


def test_the_python_page(workplace):
    names = {}
    for code in docs.blocks("python.md", "python"):
        exec(code.replace('max_steps": 20', 'max_steps": 2'), names)
    assert len(names["found"].finished) == len(list(workplace.glob("recordings/test/*.wav")))
    assert names["f1"].compute() == 0.5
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


def test_the_find_tutorial(sedmeta, workplace, monkeypatch):
    quick.shorten_find(monkeypatch)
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
    ranks = run_ranks(as_torchrun(2), *command, "--trainer.devices=2", SABOTAGE="SIGTERM 2 0")
    status, _, err = ranks[0]
    assert status == 128 + signal.SIGTERM, err
    assert sedmeta(*command, "--wandb=birds").json == pytest.approx(expected, abs=1e-9)
    run = workplace / "runs" / example
    torch.testing.assert_close(weights(run), weights(workplace / "whole"), atol=1e-8, rtol=0)
    logged = {name for row in offline_runs(run)[0].rows for name in row}
    assert {"train/loss", "test/per_class._type"} <= logged
    assert ("train/pseudo_loss" in logged) == (example == "pseudo")
