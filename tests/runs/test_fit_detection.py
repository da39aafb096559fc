import json
import shutil

import numpy as np
import pytest
import soundfile
import torch

from sedmeta.metrics.older_pandas import as_in_pandas_2
from sedmeta.runs.checkpoint import load_model
from sedmeta.tables.events import read_event_table
from sedmeta.tables.writing import write_event_table
from tests import generated
from tests.quick import DETECTION


@pytest.fixture
def fit(sedmeta, tmp_path):
    def fit(root, *options):
        return sedmeta(
            "fit", "mmt/demo", "--out", tmp_path / "run", "--data.root", root, *DETECTION, *options
        )

    return fit


@pytest.fixture
def own(recordings, tmp_path):
    return shutil.copytree(recordings, tmp_path / "own")


def append(path, text):
    path.write_text(path.read_text() + text)


def test_test_score_and_the_official_tools_agree_with_fit(sedmeta, fit, recordings, tmp_path):
    import sed_scores_eval

    results = fit(
        recordings, "--trainer.max_steps=60", "--data.steps_per_epoch=30", "--data.time_shift=0.2"
    ).json
    assert results["psds2"] > 0.05
    out = tmp_path / "tested"
    assert sedmeta("test", tmp_path / "run", "--out", out).json == results
    assert json.loads((out / "metrics.json").read_text()) == results
    assert "not empty" in sedmeta("test", tmp_path / "run", "--out", out).refusal
    assert sedmeta("test", tmp_path / "run", "--scorer", "sed_scores_eval").json == pytest.approx(
        results
    )

    truth = ["--truth", out / "truth.tsv", "--durations", out / "durations.tsv", "--json"]
    assert sedmeta("score", out, *truth).json == pytest.approx(results)
    direct = as_in_pandas_2()(sed_scores_eval.intersection_based.psds)(
        out / "scores",
        out / "truth.tsv",
        out / "durations.tsv",
        dtc_threshold=0.7,
        gtc_threshold=0.7,
        alpha_st=1,
    )
    assert direct[0] == pytest.approx(results["psds1"])

    model = load_model(tmp_path / "run")
    assert model.thresholds.tolist() != [0.5] * 4
    assert model.summary.classes == ["high_warble", "low_tone", "mid_pulses", "shrill_hiss"]


def test_strong_labels_alone_suffice(sedmeta, fit, own, tmp_path):
    for part in ("weak", "unlabelled", "validation", "test"):
        shutil.rmtree(own / part)
        (own / f"{part}.tsv").unlink(missing_ok=True)
    outcome = fit(own)
    assert "5 strong, 0 weak, 0 unlabelled, 1 validation, 1 test" in outcome.err
    assert sedmeta("test", tmp_path / "run").json == outcome.json


def test_long_recordings_are_cut_and_their_scores_joined(fit, own, tmp_path):
    for seed, part in enumerate(("strong", "unlabelled", "test")):
        generated.write_sound(
            own / part / "long.flac", seconds=3.5, rate=22_050, channels=2, seed=seed
        )
        if part != "unlabelled":
            append(own / f"{part}.tsv", "long.flac\t0.5\t2.5\tlow_tone\n")
    assert "11 strong, 7 weak, 11 unlabelled, 7 validation, 11 test" in fit(own).err
    times = np.loadtxt(tmp_path / "run/test/scores/long.tsv", skiprows=1)[:, :2]
    assert (times[0, 0], times[-1, 1]) == (0, 3.5)
    assert (times[1:, 0] == times[:-1, 1]).all()


def test_quirks_are_counted_and_a_label_such_as_na_is_a_label(fit, own, tmp_path):
    append(
        own / "strong.tsv", "gone.wav\t0\t1\tlow_tone\n\n0.wav\t0\t0.6\tNA\n0.wav\t0.5\t1.2\tNA\n"
    )
    soundfile.write(own / "unlabelled" / "silent.wav", np.zeros(9), 8000)
    outcome = fit(own)
    for count in ("1 of 8 clips are missing", "1 empty rows", "1 overlapping", "1 events run past"):
        assert count in outcome.err
    assert np.isfinite(list(outcome.json.values())).all()
    assert "NA" in load_model(tmp_path / "run").summary.classes


def test_a_clip_in_training_and_test_is_refused_under_any_name(fit, own):
    shutil.copy(own / "test" / "3.wav", own / "unlabelled" / "copy.wav")
    assert "unlabelled/copy.wav (unlabelled) is" in fit(own).refusal


def test_a_validation_clip_does_not_train(fit, own):
    shutil.copy(own / "validation" / "3.wav", own / "unlabelled" / "copy.wav")
    assert "7 unlabelled" in fit(own).err


def test_an_unknown_test_label_is_refused_before_training(sedmeta, fit, own):
    append(own / "test.tsv", "0.wav\t0\t1\tlow_tune\n")
    assert "unknown label 'low_tune'" in fit(own).refusal
    checked = sedmeta("check", own)
    assert (checked.status, "low_tune" in checked.out) == (1, True)


def test_parts_may_lie_anywhere(fit, own):
    (own / "weak").rename(own / "tagged")
    (own / "weak.tsv").rename(own / "tags.csv")
    assert "7 weak" in fit(own, "--data.parts", "{weak: {audio: tagged, table: tags.csv}}").err


def test_the_later_desed_layouts(sedmeta, fit, tmp_path):
    root = generated.desed(tmp_path / "desed", year=2022)
    shutil.rmtree(root / "audio" / "eval")
    assert "desed" in sedmeta("check", root).out
    assert "14 strong" in fit(root, "--data", "desed", "--data.real_strong", True).err
    assert "Y4x0" in (tmp_path / "run/test/truth.tsv").read_text()


def test_data_for_the_other_task_is_refused(fit, class_folders, sedmeta, tmp_path):
    outcome = sedmeta(
        "fit",
        "mmt/demo",
        "--out",
        tmp_path / "run",
        "--data",
        "folders",
        "--data.root",
        class_folders,
    )
    assert "the data is for few-shot" in outcome.refusal


@pytest.mark.parametrize("name", ["Recurrent", "Attentive"])
def test_a_users_backbone_trains_at_second_order(fit, recordings, name, device, tmp_path):
    options = [
        "--model.backbone",
        f"tests.user_backbones.{name}",
        "--trainer.accelerator",
        device.type,
    ]
    assert fit(recordings, *options).json
    entry = torch.load(tmp_path / "run/checkpoints/best.ckpt", weights_only=True)["sedmeta"]
    assert entry["model"]["init_args"]["backbone"]["init_args"]["dropout"] == 0  # not the CRNN's


def test_deseds_names_give_away_a_test_clip(fit, desed, tmp_path):
    root = shutil.copytree(desed, tmp_path / "desed")
    generated.write_sound(root / "audio/train/weak/Y5x0_0.000_10.000.wav")
    append(root / "metadata/train/weak.tsv", "Y5x0_0.000_10.000.wav\tlow_tone\n")
    assert "Y5x0_0.000_10.000.wav (weak)" in fit(root, "--data", "desed").refusal

    table = root / "metadata/eval/public.tsv"
    table.write_text(table.read_text().replace("Y5x0_0.000_10.000", "5x0_0_10"))
    (root / "audio/eval/public/Y5x0_0.000_10.000.wav").rename(
        root / "audio/eval/public/5x0_0_10.wav"
    )
    assert "Left out of weak" in fit(root, "--data", "desed").err


def test_a_table_for_each_recording_trains_as_one_table_does(fit, own, tmp_path):
    expected = fit(own).json
    shutil.rmtree(tmp_path / "run")
    for part in ("strong", "validation", "test"):
        table = read_event_table(own / f"{part}.tsv")
        for file in table.files:
            events = [event for event in table.events if event.file == file]
            write_event_table((own / part / file).with_suffix(".txt"), events, "audacity")
        table.path.unlink()
    assert fit(own).json == expected
