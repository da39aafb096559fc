"""Self-training and fused embeddings, through the command line."""

import json
import signal

import numpy as np
import pytest
import soundfile
import torch
import yaml

from sedmeta import load_model
from sedmeta.inference.detect.windows import score_recording
from sedmeta.methods.silence import silence_warnings
from sedmeta.metrics.event_f1 import EventCounts
from sedmeta.runs.folder import read_history
from tests import pretrained, quick
from tests.runs.processes import EXACT, as_torchrun, run_ranks
from tests.runs.test_distributed import assert_equals_one_process
from tests.runs.test_resume import SCHEDULE, assert_as_never_stopped

SMALL = [*quick.DETECTION, "--model.frontend.mels=16", "--model.backbone.widths=[4,4,4]"]
NARROW = "--model.backbone.width=16"
TAUGHT = ["--model.learning_rate=0.02", "--data.steps_per_epoch=30"]


@pytest.fixture
def command(recordings):
    return ["fit", "mmt/recordings", "--data.root", recordings, *SMALL, NARROW]


def test_three_ranks_equal_one_process(sedmeta, command, tmp_path):
    command += [*EXACT, *TAUGHT, "--model.meta=true", "--model.inner_rate=adam"]
    command += [
        "--model.self_training.start=0.5",
        "--trainer.max_steps=10",
        "--model.ema_decay=0.3",
    ]
    options = ["--out", tmp_path / "run", "--trainer.devices=3"]
    first, *_ = run_ranks(as_torchrun(3), *command, *options)
    assert_equals_one_process(sedmeta, command, tmp_path / "run", first.json)
    assert load_model(tmp_path / "run").self_training.shares.counts.sum((1, 2)).all()


def test_a_run_that_is_stopped_in_each_phase_ends_the_same(sedmeta, command, tmp_path, monkeypatch):
    command += [*SCHEDULE, *TAUGHT]
    for step in (1, 3, 7):
        monkeypatch.setenv("SABOTAGE", f"SIGTERM {step} 0")
        assert sedmeta(*command, "--out", tmp_path / "run").status == 128 + signal.SIGTERM
    monkeypatch.delenv("SABOTAGE")
    assert_as_never_stopped(sedmeta, command, tmp_path / "run")


@pytest.mark.parametrize(
    ("options", "loss"),
    [
        ([], "consistency"),
        (["--data.weak_batch=0"], "self_training"),
        (["--data.weak_batch=0", "--model.joint_pass=false"], "self_training"),
        (["--data.weak_batch=0", "--model.self_training=false"], "consistency"),
        (["--model.self_training.pseudo_labels=false"], "self_training"),
    ],
)
def test_it_is_the_default_without_weak_labels(sedmeta, recordings, tmp_path, options, loss):
    command = ["fit", "mmt/demo", "--data.root", recordings, *quick.DETECTION, *options]
    outcome = sedmeta(*command, "--out", tmp_path)
    assert outcome.json
    logged = read_history(tmp_path / "metrics.csv")[3]
    assert {"train/consistency_loss", "train/self_training_loss"} & {*logged} == {
        f"train/{loss}_loss"
    }
    assert ("shares of the unlabelled windows" in outcome.err) == (loss == "self_training")


def test_a_detector_that_finds_nothing_says_so(sedmeta, command, tmp_path):
    err = sedmeta(*command, "--out", tmp_path, "--model.threshold=1").err
    assert "next to nothing: 0 of the test's" in err
    assert "next to nothing in the unlabelled audio" in err
    found = EventCounts(*np.array([[30], [50], [100]]))
    assert not list(silence_warnings(found, torch.arange(100) < 10))
    assert len(list(silence_warnings(found, torch.arange(100) < 1))) == 1


def test_a_run_of_the_released_preset_resumes_with_it(sedmeta, recordings, tmp_path):
    options = ["--data.root", recordings, *quick.DETECTION, "--data.weak_batch=0"]
    options += ["--out", tmp_path, "--model.backbone.hidden=2", "--model.frontend.mels=16"]
    assert sedmeta("fit", "_earlier/mmt/recordings", *options, "--model.self_training=false").json
    record, config = tmp_path / "run.json", tmp_path / "config.yaml"
    facts, stored = json.loads(record.read_text()), yaml.safe_load(config.read_text())
    del facts["starts"][0]["fast_paths"], stored["model"]["init_args"]["self_training"]
    record.write_text(json.dumps(facts))
    config.write_text(yaml.safe_dump(stored))
    for step in (3, 4):
        outcome = sedmeta("fit", "mmt/recordings", *options, f"--trainer.max_steps={step + 1}")
        assert f"Resuming at step {step}" in outcome.err
    assert load_model(tmp_path).self_training is None


@pytest.mark.parametrize("family", pretrained.FAMILIES)
def test_detect_hears_a_fused_encoder_as_the_test_did(sedmeta, recordings, tmp_path, family):
    folder, run = pretrained.save_small_model(family, tmp_path / family), tmp_path / "run"
    preset = "mmt/clap" if family == "clap" else "mmt/clap_cpu"
    options = [*SMALL, f"--model.encoder.model={folder}", "--data.time_shift=0.2", "--data.mixup=1"]
    options += ["--model.backbone.pools=[[4,4],[1,2],[1,2]]"] * (family == "clap")
    options += ["--trainer.precision=32", "--data=recordings", "--data.root", recordings]
    assert sedmeta("fit", preset, *options, "--out", run).json
    assert sedmeta("test", run, "--out", tmp_path / "test", "--resamples=0").json
    model, path = load_model(run), min((recordings / "test").glob("*.wav"))
    [table] = (tmp_path / "test/raw_scores").glob(f"{path.stem}.*")
    tested, detected = np.loadtxt(table, skiprows=1)[:, 2:], score_recording(model, path).values
    np.testing.assert_allclose(detected, tested, atol=1e-4)

    samples, rate = soundfile.read(path)
    start = (model.steps - 2 * (model.steps // 10)) * model.step_seconds  # the second window's
    before = np.resize(samples[::-1], round(start * rate))
    soundfile.write(tmp_path / "long.wav", np.r_[before, samples, samples], rate, "FLOAT")
    later = score_recording(model, tmp_path / "long.wav").values[
        round(start / model.step_seconds) :
    ]
    np.testing.assert_allclose(later[3:12], tested[3:12], atol=1e-3)

    model.networks["teacher"].fusion.linear.weight.data.zero_()
    assert np.abs(score_recording(model, path).values - tested).max() > 1e-3


def test_an_encoder_is_refused_where_it_cannot_be_fused(sedmeta, command, tmp_path):
    folder = pretrained.save_small_model("whisper", tmp_path / "whisper")
    command = [*command[:-2], "--out", tmp_path / "run"]
    command += ["--model.encoder=sedmeta.backbones.HuggingFaceEmbeddings"]
    command += [f"--model.encoder.model={folder}"]
    own = sedmeta(*command, "--model.backbone=tests.user_backbones.Strided")
    assert "Strided takes no encoder's embeddings" in own.refusal
    assert "must keep a time axis" in sedmeta(*command, "--model.encoder.pooled=true").refusal
