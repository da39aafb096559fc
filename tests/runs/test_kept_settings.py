"""A run of format 1 with a pretrained encoder goes on with the settings that it began with."""

import shutil

import pytest
import torch
import yaml

from sedmeta import load_model
from tests import pretrained, quick

NEW_OPTIONS = ("padding", "exact_step", "bfloat16", "pooled")


def as_format_1(run):
    """Take from a run the options that format 1 did not have."""

    def strip(model, module):
        for part in (model["init_args"][name] for name in ("frontend", "backbone")):
            part["class_path"] = part["class_path"].replace("backbones.", module)
            part["init_args"] = {k: v for k, v in part["init_args"].items() if k not in NEW_OPTIONS}

    config = yaml.safe_load((run / "config.yaml").read_text())
    strip(config["model"], "backbones.")
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    for path in run.glob("checkpoints/*.ckpt"):
        checkpoint = torch.load(path)
        strip(checkpoint["sedmeta"]["model"], "backbones.hugging_face.")
        checkpoint["sedmeta"]["format"] = 1
        del checkpoint["sedmeta"]["frontend"]
        torch.save(checkpoint, path)


@pytest.mark.parametrize("frozen", [True, False])
def test_it_tests_and_resumes_as_it_was_trained(sedmeta, frozen, recordings, tmp_path):
    folder = pretrained.save_small_model("clap", tmp_path / "clap")
    command = ["fit", "mmt/demo", "--data.root", recordings, *quick.DETECTION, "--data.seconds=0.9"]
    command += pretrained.options(folder, frozen)
    earlier = ["frontend.exact_step=false", "frontend.bfloat16=false"]
    earlier = earlier if frozen else ["backbone.exact_step=false", "backbone.padding=silence"]
    earlier = [f"--model.{option}" for option in [*earlier, "frontend.padding=silence"]]
    old, spelt_out = tmp_path / "old", tmp_path / "spelt_out"
    figures = sedmeta(*command, *earlier, "--out", spelt_out).json
    as_format_1(shutil.copytree(spelt_out, old))

    assert sedmeta("test", old).json == figures
    assert sedmeta("fit", old / "config.yaml", "--out", tmp_path / "again").json == figures
    changed = sedmeta(*command, "--out", old, "--model.frontend.padding=model")
    assert "padding was silence and is now model" in changed.refusal
    other = sedmeta(*(word for word in command if "--model." not in str(word)), "--out", old)
    assert "holds a run with other options" in other.refusal
    for longer in ("--trainer.max_steps=4", "--trainer.max_steps=5"):
        expected = sedmeta(*command, *earlier, "--out", spelt_out, longer).json
        assert sedmeta(*command, "--out", old, longer).json == expected
    assert (old / "config.yaml").read_text().count("padding: silence") == (1 if frozen else 2)
    assert load_model(old).frontend.family.padding == "silence"
