"""A model that is loaded without its training code gives what the whole method gives."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lightning import LightningModule

import sedmeta
from sedmeta import methods
from sedmeta.models.base import Model
from sedmeta.models.loading import MODEL_OF_METHOD, load_trained
from tests import generated, own_code

STORED = Path(__file__).parent.parent / "checkpoints/stored"
# These add what only training needs, and leave the rest to the model.
EXTENDED = {"__init__", "build_head", "on_load_checkpoint"}
TRAINING_ONLY = {"lightning", "torchmetrics", "wandb", "matplotlib", "torch._dynamo", "numba"}


def assert_same_outputs(path, allow=()):
    whole, light = sedmeta.load_model(path, allow), load_trained(path, allow)
    assert not isinstance(light, LightningModule)
    assert (light.dtype, light.device) == (whole.dtype, whole.device)
    features = 20 * torch.randn(4, *whole.silent_features().shape)
    outputs = [
        model(features)
        if model.task == "event detection"
        else model.adapt(features[None], torch.arange(4) % 2, 2)(features[None].flip(-1))
        for model in (whole, light)
    ]
    assert outputs[0].std() > 0 and torch.equal(*outputs)


@pytest.mark.parametrize("path", sorted(STORED.glob("**/*.ckpt"))[::2], ids=lambda path: path.stem)
def test_released_checkpoints(path):
    assert_same_outputs(path)


@pytest.mark.parametrize(
    ("name", "options", "precision"),
    [
        ("maml", {"curvature": True, "supervised_loss": torch.nn.MSELoss()}, "64-true"),
        ("maml", {"head": "cosine", "batch_norm": "stored", "whiten": True}, "32-true"),
        ("protonet", {"cls": methods.SimpleShot, "cosine_scale": 4.0}, "32-true"),
        ("mmt", {"network": "teacher", "self_training": True, "ema_decay": 0.5}, "64-true"),
        ("mmt", {"consistency": False}, "32-true"),
    ],
)
def test_a_users_backbone(name, options, precision, class_folders, recordings, tmp_path):
    kit = own_code.Kit(name, class_folders, recordings)
    watch = kit.watched(kit.model(**options), max_steps=2, precision=precision)
    watch.trainer.save_checkpoint(tmp_path / "own.ckpt")
    assert_same_outputs(tmp_path / "own.ckpt", "tests")


def test_a_missing_weight_is_refused(tmp_path):
    checkpoint = torch.load(STORED / "format1_simpleshot.ckpt")
    del checkpoint["state_dict"]["centre"]
    torch.save(checkpoint, tmp_path / "cut.ckpt")
    with pytest.raises(sedmeta.SedmetaError, match=r"(?s)does not fit.*centre"):
        load_trained(tmp_path / "cut.ckpt")


@pytest.mark.parametrize(
    "name", sorted({*methods.__all__} - {"Gradient", "Method", "FewShotMethod"})
)
def test_no_method_changes_what_its_model_does(name):
    method, model = getattr(methods, name), MODEL_OF_METHOD[f"sedmeta.methods.{name}"]
    light = [base for base in method.__mro__ if base.__module__.startswith("sedmeta.models.")]
    assert light == [base for base in model.__mro__ if issubclass(base, Model)]
    defined = {key for base in light for key in vars(base) if not key.startswith("__")}
    for key in defined - EXTENDED - {"device", "dtype"}:
        assert inspect.getattr_static(method, key) is inspect.getattr_static(model, key), key


def test_detect_and_classify_load_nothing_of_training(tmp_path, class_folders):
    generated.write_calls(tmp_path / "calls.wav", count=2)
    commands = [
        f"detect {STORED}/format1_mmt.ckpt calls.wav --out a.csv --model.median_seconds 0.2",
        f"classify {STORED}/format1_maml.ckpt calls.wav --support {class_folders} --out b.csv",
    ]
    script = (
        "import sys; from sedmeta.cli import main; "
        f"print([main(command.split()) for command in {commands}], "
        f"{TRAINING_ONLY} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"[0, 0] set()", done
