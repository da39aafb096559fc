import json
import shutil
import signal
from pathlib import Path

import pytest
import torch
import yaml

from sedmeta import load_model
from tests.callbacks.wandb_files import offline_runs
from tests.runs.processes import weights

STILL = "--model.learning_rate=0"
NET = "--model.backbone=tests.user_backbones.Convolutional"
STAGED = """
extends: maml_gb/demo
stages:
  classifier:
    model: sedmeta.methods.SimpleShot
    model.cosine_scale: 10
    trainer: {max_steps: 4}
"""


def convolution(run):
    return load_model(run, ["tests"]).trained_backbone.layers[0].weight


def test_a_backbone_passes_between_methods_and_tasks(sedmeta, detector, class_folders):
    detector(NET, "--model.network=teacher", out="first")
    sizes = (
        "--data.tasks=2",
        "--data.test_tasks=2",
        "--data.validation_tasks=2",
        "--trainer.max_steps=1",
    )
    for source, method in {"first": "protonet", "protonet": "maml"}.items():
        command = "fit", f"{method}/esc50", "--data=folders", "--data.root", class_folders, *sizes
        outcome = sedmeta(*command, NET, STILL, "--out", method, "--init_from", source)
        assert "7 of the backbone's 7 tensors" in outcome.err
        assert torch.equal(convolution(method), convolution("first"))
    assert "another front end" in detector(NET, STILL, "--init_from=maml").err
    assert torch.equal(convolution("run"), convolution("first"))
    assert "No weight" in detector("--init_from=maml", out="unlike").refusal
    assert "neither a checkpoint" in detector("--init_from=nowhere", out="lost").refusal


def test_a_detectors_outputs_follow_their_classes(detector, recordings):
    detector(out="first")
    first, root = load_model("first"), shutil.copytree(recordings, Path("renamed"))
    old = first.summary.classes
    for table in root.glob("*.tsv"):
        table.write_text(table.read_text().replace(old[0], "wren"))
    outcome = detector("--init_from=first", "--data.root", root, STILL)
    assert f"the front end's statistics, the outputs for {', '.join(old[1:])}" in outcome.err
    source, second = first.networks[first.chosen_network].linear.weight, load_model("run")
    assert second.summary.classes == [*old[1:], "wren"]
    for network in second.networks.values():
        assert torch.equal(network.linear.weight[:3], source[1:])
        assert not torch.equal(network.linear.weight[3], source[0])
    shutil.rmtree("first")
    assert detector("--init_from=first", "--data.root", root, STILL, "--trainer.max_steps=4").json


@pytest.fixture
def staged(few_shot):
    Path("staged.yaml").write_text(STAGED)
    return lambda *options, **where: few_shot(*options, preset="staged.yaml", **where)


def test_stages_chain_in_one_folder_and_one_wandb_run(sedmeta, staged):
    results = staged(STILL, "--stages.classifier.trainer.max_steps=5", "--wandb=birds").json
    first, final = load_model("run/stages/classifier"), load_model("run")
    assert (type(first).__name__, first.cosine_scale) == ("SimpleShot", 10)
    assert json.loads(Path("run/stages/classifier/stage.json").read_text())["trained_steps"] == 5
    torch.testing.assert_close(
        final.backbone.state_dict(), first.backbone.state_dict(), rtol=0, atol=0
    )
    [logged] = offline_runs(Path("run"))
    assert {"classifier/val/acc", "val/acc", "test/acc"} <= {
        name for row in logged.rows for name in row
    }
    assert sedmeta("fit", "run/config.yaml", "--out", "again").json == results
    assert "stages.classifier.trainer.max_steps was 5" in staged(STILL).refusal
    assert "Left out" not in sedmeta("report", "run").err
    assert "classifier" in yaml.safe_load(staged("--print_config").out)["stages"]


def test_a_trained_stage_can_stand_in_for_the_presets_own(staged, few_shot):
    results = staged().json
    start = "--init_from=run/stages/classifier"
    assert staged(start, "--stages=null", out="typed").json == results
    Path("second.yaml").write_text("extends: staged.yaml\nstages: null\n")
    assert few_shot(start, preset="second.yaml", out="written").json == results
    assert not Path("typed/stages").exists() and not Path("written/stages").exists()


def test_a_staged_run_resumes_in_either_stage(staged, monkeypatch):
    sabotage = "--trainer.callbacks=[tests.runs.saboteurs.Sabotage]"
    for step, said in [
        (2, "Stage classifier. Training"),
        (0, "Stage classifier. Resuming at step 3"),
    ]:
        monkeypatch.setenv("SABOTAGE", f"SIGTERM {step} 0")
        outcome = staged(sabotage)
        assert (outcome.status, said in outcome.err) == (128 + signal.SIGTERM, True), outcome.err
    monkeypatch.delenv("SABOTAGE")
    outcome = staged(sabotage)
    assert "Resuming at step 1" in outcome.err and "Stage" not in outcome.err
    assert outcome.json == staged(sabotage, out="whole").json
    torch.testing.assert_close(weights(Path("run")), weights(Path("whole")), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--stages.clasifier.trainer.max_steps=1", "Did you mean classifier?"),
        ("--stages.classifier.model.mixupp=1", "In the stage classifier: There is no option"),
        ("--stages.classifier.seed_everything=1", "may set model, data and trainer"),
    ],
)
def test_a_mistake_in_a_stage_is_named_before_any_training(staged, option, message):
    assert message in staged(option).refusal
    assert not Path("run").exists()
