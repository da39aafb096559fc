import fractions
import sys

import pytest
import torch
from torch import nn

import sedmeta as package
from sedmeta.core.module_config import describe, rebuild
from tests import quick
from tests import user_backbones as users


@pytest.fixture(scope="module")
def trained(class_folders, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    package.fit("maml_gb/demo", run, [*quick.SMALL_MAML, "--data.root", class_folders])
    return run / "checkpoints" / "best.ckpt"


def naming(class_path, part="backbone"):
    def change(checkpoint):
        checkpoint["sedmeta"]["model"]["init_args"][part] = {
            "class_path": class_path,
            "init_args": {},
        }

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c["sedmeta"].update(format=99), "Upgrade sedmeta"),
        (lambda c: c.pop("sedmeta"), "not written by sedmeta"),
        (lambda c: c.update(extra=fractions.Fraction(1)), "more than tensors and plain data"),
        (lambda c: c["state_dict"].popitem(), "does not fit"),
        (lambda c: c["sedmeta"]["data"].update(class_path="planted.Data"), "names planted.Data"),
        (
            lambda c: c["sedmeta"]["data"]["init_args"].update(
                layout={"class_path": "planted.Net"}
            ),
            "layout",
        ),
        (naming("planted.Net"), "--allow planted"),
        (naming("planted.Net", "weighting"), "--allow planted"),
        (naming("sedmeta.runs.folder.RunFolder"), "not an nn.Module class"),
        (naming("torch.nn.init.zeros_"), "not an nn.Module class"),
    ],
)
def test_a_foreign_checkpoint_is_refused_and_imports_nothing(
    sedmeta, trained, tmp_path, monkeypatch, change, message
):
    (tmp_path / "planted.py").write_text("from torch.nn import Identity as Net")
    monkeypatch.syspath_prepend(tmp_path)
    checkpoint = torch.load(trained)
    change(checkpoint)
    torch.save(checkpoint, tmp_path / "foreign.ckpt")
    assert message in sedmeta("test", tmp_path / "foreign.ckpt").refusal
    assert "planted" not in sys.modules


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_checkpoint_is_refused(sedmeta, trained, tmp_path, share):
    content = trained.read_bytes()
    (tmp_path / "torn.ckpt").write_bytes(content[: int(share * len(content))])
    assert "torn.ckpt is truncated" in sedmeta("test", tmp_path / "torn.ckpt").refusal


class Scaled(nn.Module):
    def __init__(self, gain=1.0):
        super().__init__()
        self.gain = gain


def test_a_users_arguments_are_recorded_or_asked_for():
    assert describe(Scaled(3.0))["init_args"] == {"gain": 3.0}
    assert describe(users.Convolutional())["init_args"] == {"width": 8, "dropout": 0.0}
    for unknowable in (users.Convolutional(dropout=0.5), nn.Sequential(nn.ReLU())):
        with pytest.raises(package.SedmetaError, match=r"sedmeta\.build"):
            describe(unknowable)
    built = package.build(users.Convolutional, 4, dropout=0.5)
    assert repr(rebuild(describe(built), ["tests"])) == repr(built)
