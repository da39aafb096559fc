"""Runs whose files are lost or damaged, or whose data or options have changed."""

import shutil
import signal
from pathlib import Path

import pytest
import soundfile
import torch

from tests.runs.processes import weights

LONGER = "--trainer.max_steps=6"
LAST, BEST = Path("run/checkpoints/last.ckpt"), Path("run/checkpoints/best.ckpt")


def test_without_the_last_checkpoint_the_run_goes_on_from_the_best(few_shot):
    results = few_shot().json
    step = torch.load(BEST)["global_step"]
    LAST.unlink()
    assert few_shot().json == results
    assert f"Resuming at step {step}" in few_shot(LONGER).err
    assert Path("run/metrics_step3.json").exists()


def test_without_the_best_checkpoint_another_is_chosen(sedmeta, few_shot):
    few_shot()
    BEST.unlink()
    assert "uses its last.ckpt" in sedmeta("test", "run").err
    assert "best.ckpt is missing" in few_shot(LONGER).err
    assert torch.load(BEST)["global_step"] > 3


def test_a_run_without_checkpoints_is_not_begun_again(few_shot):
    few_shot()
    shutil.rmtree("run/checkpoints")
    assert "cannot train on" in few_shot(LONGER).refusal
    assert Path("run/metrics.json").exists()


@pytest.mark.parametrize("path", [LAST, BEST])
def test_a_checkpoint_with_one_wrong_byte_is_named(sedmeta, few_shot, path):
    few_shot()
    content = bytearray(path.read_bytes())
    values = torch.load(path)["state_dict"]["classifier.linear.weight"].numpy().tobytes()
    content[content.index(values) + 1] ^= 1
    path.write_bytes(content)
    assert f"{path} is damaged" in sedmeta("test", path).refusal
    assert f"{path} is damaged" in few_shot(LONGER).refusal
    assert path.read_bytes() == content


@pytest.mark.parametrize("change", ["class", "label", "samples"])
def test_a_finished_run_notices_changed_data(few_shot, class_folders, change):
    root = shutil.copytree(class_folders, Path("own"))
    results = few_shot().json
    assert few_shot("--data.root", root).json == results
    if change == "class":
        (root / "low_tone").rename(root / "another")
    elif change == "label":
        (root / "low_tone/0.wav").rename(root / "mid_rise/moved.wav")
    else:  # in a file of the same name and size
        samples, rate = soundfile.read(root / "low_tone/1.wav")
        soundfile.write(root / "low_tone/1.wav", samples[::-1], rate)
    for more in ([], [LONGER]):
        assert "other data" in few_shot("--data.root", root, *more).refusal


@pytest.mark.parametrize(
    "option",
    ["--model.part_rates.head=0.1", "--model.augmentation=torch.nn.Identity", "--init_from=run"],
)
def test_a_finished_run_notices_an_option_that_it_did_not_have(few_shot, option):
    few_shot()
    assert option[2:].partition("=")[0] in few_shot(option).refusal


def test_ctrl_c_saves_and_the_run_ends_the_same(few_shot, monkeypatch):
    options = "--trainer.callbacks=[tests.runs.saboteurs.Sabotage]", "--data.steps_per_epoch=9"
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        monkeypatch.setenv("SABOTAGE", "SIGINT 1 0")
        assert few_shot(*options).status == 128 + signal.SIGINT
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    monkeypatch.delenv("SABOTAGE")
    assert "Resuming at step 2" in few_shot(*options).err
    few_shot(*options, out="whole")
    torch.testing.assert_close(weights(Path("run")), weights(Path("whole")), rtol=0, atol=0)
