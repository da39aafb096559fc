import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
import yaml

from sedmeta.runs.folder import read_history
from tests.generated import write_sound
from tests.quick import SMALL_MAML


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def fit(sedmeta, class_folders, run):
    def fit(*options, root=class_folders, preset="maml_gb/demo"):
        return sedmeta("fit", preset, "--out", run, "--data.root", root, *SMALL_MAML, *options)

    return fit


@pytest.fixture
def own_folders(class_folders, tmp_path):
    return shutil.copytree(class_folders, tmp_path / "own")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_run_folder_is_complete_and_a_new_process_repeats_its_figures(fit, run, tmp_path):
    results = fit("--data.augment_support", "both").json
    assert results == json.loads((run / "metrics.json").read_text())
    assert {"acc", "acc_ci95", "acc_transductive", "map", "macro_precision"} <= set(results)
    assert all(0 <= value <= 1 for value in results.values())
    history = read_history(run / "metrics.csv")
    assert [step for step, row in history.items() if "val/acc" in row] == [2, 3]
    assert sum(history[3][f"task_weight/{task}"] for task in range(3)) == pytest.approx(1)
    assert json.loads((run / "run.json").read_text())["starts"][0]["versions"]["torch"]

    alone = shutil.copy(run / "checkpoints" / "best.ckpt", tmp_path)
    command = [sys.executable, "-m", "sedmeta", "test", alone]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path)) == results


def test_config_yaml_repeats_the_run(sedmeta, fit, run, tmp_path):
    results = fit("--seed_everything", 5).json
    assert sedmeta("fit", run / "config.yaml", "--out", tmp_path / "again").json == results
    assert read_history(run / "metrics.csv") == read_history(tmp_path / "again" / "metrics.csv")


def test_no_earlier_run_is_overwritten(fit, run):
    results = fit().json
    before = contents(run)
    assert fit().json == results
    assert "model.inner_rate was 0.4 and is now 0.2" in fit("--model.inner_rate", 0.2).refusal
    assert "at least 3" in fit("--trainer.max_steps", 2).refusal
    assert contents(run) == before


def test_a_folder_of_other_files_is_not_taken_for_a_run(fit, run):
    run.mkdir()
    (run / "config.yaml").write_text("mine")
    assert "is not a run" in fit().refusal
    assert (run / "config.yaml").read_text() == "mine"


def test_clips_of_any_kind_train(sedmeta, own_folders, run):
    for folder in own_folders.iterdir():
        write_sound(folder / "takes" / "stereo.WAV", seconds=1.23, rate=44_100, channels=2)
        write_sound(folder / "blip.flac", seconds=0.003, rate=8000)
        soundfile.write(folder / "silent.wav", np.zeros(4000), 16_000)
        (folder / "._blip.flac").write_text("resource fork")
    options = [option for option in SMALL_MAML if "seconds" not in option]
    outcome = sedmeta(
        "fit",
        "maml_gb/esc50_cpu",
        "--data",
        "folders",
        "--data.root",
        own_folders,
        "--out",
        run,
        *options,
    )
    assert np.isfinite(list(outcome.json.values())).all()
    assert "Clips of 1.3 s" in outcome.err


def test_all_bad_files_are_named_before_training(fit, own_folders, run):
    (own_folders / "low_tone" / "0.wav").write_text("not audio at all")
    (own_folders / "mid_rise" / "1.wav").write_bytes(b"")
    message = fit(root=own_folders).refusal
    assert "low_tone/0.wav cannot be read" in message
    assert "mid_rise/1.wav is empty" in message
    assert not contents(run)


def test_a_listed_file_that_is_missing_is_named(fit, esc50, tmp_path):
    root = shutil.copytree(esc50, tmp_path / "esc50")
    (root / "audio" / "1-0-A-0.wav").unlink()
    assert "1-0-A-0.wav is missing" in fit(root=root, preset="maml/esc50").refusal


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data.shots", 4], "Every class needs 5 clips"),
        (["--data.ways", 13], "takes 28 classes in all"),
        (["--data.wayz", 3], "no option data.wayz. Did you mean data.ways?"),
        (["--model.inner_step=3"], "Did you mean model.inner_steps?"),
        (["--model.backbone.widht=3"], "Did you mean model.backbone.width?"),
        (["--trainer.max_step", 3], "Did you mean trainer.max_steps?"),
        (["--data.ways", "five"], "data.ways: Expected int. Got value: five"),
        (["--data.ways", 1], "ways must be at least 2"),
        (["--data.test_classes", "[low_toen]"], "Did you mean low_tone?"),
        (["--data", "esc50"], "try --data folders"),
        (["--data", "esc5"], "Did you mean esc50?"),
        (["--data.root", "nowhere"], "nowhere is not a folder"),
        (["--model.backbone", "nowhere.Net"], "model.backbone: No module named 'nowhere'"),
        (["--model.backbone", "tests.user_backbones.Flat"], "must return (batch, steps, width)"),
        (["--trainer.precision", "bf16-true"], "not supported"),
        (["--trainer.devices", 0], "devices"),
        (["--trainer.gradient_clip_val", 1], "gradient_clip_val"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_run(fit, run, options, message):
    assert message in fit(*options).refusal
    assert not contents(run)


def test_the_data_must_be_named(sedmeta, run):
    assert "--data.root" in sedmeta("fit", "maml_gb/esc50", "--out", run).refusal


@pytest.mark.parametrize("name", ["Recurrent", "Attentive"])
def test_a_users_backbone_trains_and_needs_allowing(sedmeta, fit, run, name, device):
    results = fit(
        *("--model.backbone", f"tests.user_backbones.{name}", "--model.backbone.dropout", 0.1),
        *("--model.second_order", True, "--trainer.accelerator", device.type),
    ).json
    assert "--allow tests.user_backbones" in sedmeta("test", run).refusal
    again = sedmeta(
        "test", run, "--allow", "tests.user_backbones", "--trainer.accelerator", device.type
    )
    assert again.json == results


def test_a_test_on_other_data_leaves_out_the_classes_trained_on(
    sedmeta, fit, run, own_folders, esc50
):
    fit()
    before = contents(run)
    for name in ("new", "newer"):
        shutil.copytree(own_folders / "low_tone", own_folders / name)
    outcome = sedmeta("test", run, "--data.root", own_folders, "--data.ways", 7)
    assert "test 7 classes" in outcome.err
    assert outcome.json["acc"] > 0
    assert sedmeta("test", run, "--data", "esc50", "--data.root", esc50).json["acc"] > 0
    assert contents(run) == before


def test_a_preset_of_ones_own(sedmeta, class_folders, run, tmp_path):
    preset = tmp_path / "mine.yaml"
    preset.write_text(
        "extends: maml_gb/demo\nmodel:\n  learning_rate: 2e-3\n  backbone:\n    width: 4\n"
    )
    assert sedmeta("fit", preset, "--out", run, "--data.root", class_folders, *SMALL_MAML).json
    model = yaml.safe_load((run / "config.yaml").read_text())["model"]["init_args"]
    assert model["learning_rate"] == 0.002
    assert (
        model["backbone"]["init_args"] | {"width": 4, "blocks": 3} == model["backbone"]["init_args"]
    )
    assert (
        torch.load(run / "checkpoints" / "last.ckpt", weights_only=True)["sedmeta"]["format"] == 2
    )
