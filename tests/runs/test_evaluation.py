"""Raw scores, ensembles, and options that change after training."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import median_filter

import sedmeta as package
from tests import quick


def frame_scores(folder):
    return np.loadtxt(min(Path(folder).glob("*.tsv")), skiprows=1)


@pytest.fixture(scope="module")
def detectors(recordings, tmp_path_factory):
    """The third has frames that are twice as long."""
    home, options = (
        tmp_path_factory.mktemp("detectors"),
        [*quick.DETECTION, f"--data.root={recordings}"],
    )
    others = ["--seed_everything=0"], ["--seed_everything=1"], ["--model.frontend.hop=1024"]
    for number, own in enumerate(others):
        package.fit("mmt/demo", home / str(number), [*options, *own])
    return sorted(home.iterdir())


def test_few_shot_scores_and_their_ensemble(sedmeta, few_shot):
    for seed in "01":
        results = few_shot(f"--seed_everything={seed}", out=seed).json
        assert sedmeta("test", seed, "--out", f"alone{seed}").json == results
    together = sedmeta("test", "0", "1", "--out", "both").json
    first, second, both = (np.load(f"{name}/scores.npz") for name in ("alone0", "alone1", "both"))
    np.testing.assert_allclose(
        both["probabilities"], (first["probabilities"] + second["probabilities"]) / 2, atol=1e-6
    )
    for scores, figures in [(second, results), (both, together)]:
        assert (scores["probabilities"].argmax(-1) == scores["labels"]).mean() == pytest.approx(
            figures["acc"]
        )
    folders = [Path(file).parent.name for file in both["files"][both["queries"][3]]]
    assert folders == list(both["classes"][3][both["labels"]])
    assert sedmeta("test", "1", "--model.inner_steps=0").json != results


def test_a_detectors_ensemble_is_the_mean_of_the_raw_scores(sedmeta, detectors, tmp_path):
    for name, runs in {"0": [0], "1": [1], "2": [2], "01": [0, 1], "02": [0, 2]}.items():
        outcome = sedmeta("test", *(detectors[run] for run in runs), "--out", tmp_path / name)
        assert outcome.json == json.loads((tmp_path / name / "metrics.json").read_text())
    raw = {path.name: frame_scores(path / "raw_scores")[:, 2:] for path in tmp_path.iterdir()}
    np.testing.assert_allclose(raw["01"], (raw["0"] + raw["1"]) / 2, atol=1e-5)
    np.testing.assert_allclose(
        raw["02"], (raw["0"] + raw["2"].repeat(2, 0)[: len(raw["0"])]) / 2, atol=1e-5
    )


def test_detect_takes_several_runs_and_other_decoding(sedmeta, detectors, recordings, tmp_path):
    audio, raw = min((recordings / "test").iterdir()), {}
    for name, runs in {"0": [0], "1": [1], "01": [0, 1]}.items():
        where = "--out", tmp_path / f"{name}.tsv", "--scores", tmp_path / name
        outcome = sedmeta(
            "detect", *(detectors[run] for run in runs), audio, *where, "--model.median_seconds=0"
        )
        assert outcome.status == 0, outcome
        raw[name] = frame_scores(tmp_path / name)[:, 2:]
    np.testing.assert_allclose(raw["01"], (raw["0"] + raw["1"]) / 2, atol=1e-5)
    again = (
        "detect",
        detectors[0],
        audio,
        "--out",
        tmp_path / "again.tsv",
        "--scores",
        tmp_path / "0",
    )
    assert "--overwrite" in sedmeta(*again).refusal  # those scores are of another decoding


def test_the_decoding_changes_at_test_time(sedmeta, detectors, tmp_path):
    options = "--model.median_seconds=0.2", "--model.threshold=0", "--model.network=teacher"
    assert "Scored the teacher" in sedmeta("test", detectors[0], *options, "--out", tmp_path).err
    raw, smooth = (frame_scores(tmp_path / name)[:, 2:] for name in ("raw_scores", "scores"))
    np.testing.assert_allclose(smooth, median_filter(raw, (3, 1)), atol=1e-6)
    clips, events = (
        len((tmp_path / f"{n}.tsv").read_text().splitlines()) - 1
        for n in ("durations", "detections")
    )
    assert events == clips * raw.shape[1]
    for own in ("--model.boxes=true", "--model.postprocess=torch.nn.Identity"):
        assert sedmeta("test", detectors[0], own).json


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model.treshold=0.2"], "Did you mean model.threshold?"),
        (["--model.inner_rate=0.2"], "no option model.inner_rate for a trained model"),
        (["--model.threshold=high"], "threshold"),
        (["--model.threshold=2"], "between 0 and 1"),
        (["--model.boxes=true", "--model.median_seconds=1"], "Choose one"),
    ],
)
def test_what_cannot_change_is_refused(sedmeta, detectors, options, message):
    assert message in sedmeta("test", detectors[0], *options).refusal


def test_test_score_and_report_give_the_same_paired_differences(sedmeta, detectors, tmp_path):
    first, other = detectors[0], detectors[2]
    tested = sedmeta("test", other, "--against", first).json
    truth = "--truth", first / "test/truth.tsv", "--durations", first / "test/durations.tsv"
    scored = sedmeta("score", other / "test", "--against", first / "test", *truth, "--json").json
    assert scored == pytest.approx(tested, abs=1e-6)
    assert tested["segment_f1_difference_low"] < tested["segment_f1_difference_high"]
    assert sedmeta("report", first, other, "--out", tmp_path).status == 0
    with next((tmp_path / "tables").glob("*.csv")).open() as table:
        row = list(csv.DictReader(table))[-2]
    columns = "mean", "clips_low", "difference", "difference_clips_low", "difference_clips_high"
    keys = "", "_low", "_difference", "_difference_low", "_difference_high"
    expected = [tested[f"segment_f1{key}"] for key in keys]
    assert [float(row[column]) for column in columns] == pytest.approx(expected)
    assert "psds1_low" not in sedmeta("test", first, "--resamples=0").json


def test_unlike_runs_make_no_ensemble(sedmeta, few_shot, detectors):
    few_shot()
    assert "runs of one task" in sedmeta("test", "run", detectors[0]).refusal
    assert "for detectors" in sedmeta("test", "run", "--against", "run").refusal
