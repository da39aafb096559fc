"""Pretrained encoders on CUDA: CLAP's presets, and `classify --pretrained`."""

import csv

import pytest

from tests import pretrained, quick
from tests.emulated_cuda.test_inference import succeeded_on
from tests.generated import write_sound

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("preset", ["maml_gb/clap", "maml_gb/clap_tuned"])
def test_claps_presets_train(cuda, preset, esc50, tmp_path):
    options = [*quick.FEW_SHOT, *pretrained.small_stand_ins(preset, tmp_path / "clap")]
    command = ["fit", preset, "--out", tmp_path / "run", "--data.root", esc50, *options]
    results = succeeded_on(cuda, cuda(*command)).json
    assert cuda("test", tmp_path / "run").json == results


@pytest.mark.parametrize("frozen", [True, False])
def test_a_detector_hears_clips_past_claps_limit(cuda, frozen, recordings, tmp_path):
    options = pretrained.options(pretrained.save_small_model("clap", tmp_path / "clap"), frozen)
    options += [*quick.DETECTION, "--data.seconds=2.5", "--data.root", recordings]
    succeeded_on(cuda, cuda("fit", "mmt/demo", "--out", tmp_path / "run", *options))


def test_classify_agrees_with_the_cpu(cuda, tmp_path):
    for kind in range(3):
        write_sound(tmp_path / f"support/{kind}/{kind}.wav", kind, seconds=1 + 6 * kind)
    model = pretrained.save_small_model("clap", tmp_path / "clap")
    command = ["classify", "--pretrained", model, tmp_path / "support", "--labels", "siren"]
    command += ["--support", tmp_path / "support", "--background", tmp_path / "support/1"]
    on_gpu, on_cpu = (
        [float(row["confidence"]) for row in csv.DictReader(outcome.out.splitlines())]
        for outcome in (succeeded_on(cuda, cuda(*command)), cuda(*command, CUDA_VISIBLE_DEVICES=""))
    )
    assert len(on_gpu) == 3
    assert on_gpu == pytest.approx(on_cpu, abs=0.05)
