import json
import shutil
import subprocess
import sys

import pytest

from sedmeta.config.presets import EXPERIMENTS, load_preset, preset_names
from tests import quick
from tests.pretrained import small_stand_ins


def test_help_and_list_do_not_import_torch():
    code = "import sys, sedmeta.cli; sedmeta.cli.main(['list']); assert 'torch' not in sys.modules"
    listed = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert [line.split()[0] for line in listed] == preset_names(EXPERIMENTS)


def differs_only_in_its_corpus(preset):
    method, _, corpus = preset.partition("/")
    return corpus in ("nsynth", "dcase_task5") and method != "maml_gb"


@pytest.mark.parametrize("preset", preset_names(EXPERIMENTS))
def test_every_preset_runs(sedmeta, preset, corpus, tmp_path):
    layout = load_preset(preset)["data"]["init_args"]["layout"]
    root = corpus(layout)
    options = quick.DETECTION if layout in ("desed", "recordings") else quick.FEW_SHOT
    options = [*options, "--trainer.devices=1"]
    options += [quick.FIRST_STAGE] * ("stages" in load_preset(preset))
    options += small_stand_ins(preset, tmp_path / ".model")
    if differs_only_in_its_corpus(preset):
        assert sedmeta("fit", preset, "--data.root", root, "--print_config").status == 0
        return
    results = sedmeta("fit", preset, "--out", tmp_path, "--data.root", root, *options).json
    assert all(0 <= value <= 1 for value in results.values())


def test_check_reports_counts_and_every_problem(sedmeta, esc50, class_folders, tmp_path):
    sound = sedmeta("check", esc50)
    assert sound.status == 0
    assert "esc50" in sound.out
    assert "22, of 3 to 3 clips" in sound.out

    root = shutil.copytree(class_folders, tmp_path / "own")
    (root / "lonely").mkdir()
    (root / "lonely" / "a.wav").touch()
    (root / "low_tone" / "b.m4a").write_text("not audio at all")
    broken = sedmeta("check", root, "--data.ways", 20)
    assert broken.status == 1
    for problem in (
        "lonely has 1 of the 2",
        "a.wav is empty",
        "b.m4a cannot be read",
        "42 classes",
    ):
        assert problem in broken.out


def test_fit_explains_its_options_without_data_or_a_run_folder(sedmeta):
    assert "inner_steps: 3" in sedmeta("fit", "maml_gb/esc50_cpu", "--print_config").out
    explained = sedmeta("fit", "maml_gb/esc50_cpu", "--model.help", "MAML").out
    assert "SGD steps on the support set" in explained
    assert "torch.nn.ReLU" not in explained
    assert "--out" in sedmeta("fit", "maml_gb/esc50_cpu").refusal


def test_an_unknown_option_is_refused(sedmeta):
    assert "Did you mean --out?" in sedmeta("demo", "--ouf", "x").refusal


@pytest.mark.real_data
def test_esc50_is_split_as_metaaudio_splits_it(real_data):
    from sedmeta.corpora.clips import class_split, esc50

    corpus = esc50.read(real_data / "esc50")
    splits = class_split.split_classes(
        corpus.by_class(), 5, corpus.validation_classes, corpus.test_classes
    )
    assert list(splits.values()) == list(
        json.loads((real_data / "splits/esc50.json").read_text()).values()
    )
