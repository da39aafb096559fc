import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import sedmeta

only_mmt = pytest.mark.parametrize("kit", ["mmt"], indirect=True)


class Twice(nn.Module):
    """Twice the built-in loss, as one number."""

    def __init__(self, kind: str):
        super().__init__()
        self.kind = kind

    def forward(self, outputs, targets):
        return 2 * getattr(F, self.kind)(outputs, targets)


def test_users_losses_take_the_place_of_the_built_in_ones(kit):
    stock, twice = (
        {"supervised_loss": nn.CrossEntropyLoss()},
        {"supervised_loss": Twice("cross_entropy")},
    )
    options = {"inner_steps": 0} if "inner_steps" in kit.options else {}
    if kit.detects:
        options = {
            "inner_rate": 0.0,
            "ramp": 0.0,
            "consistency_weight": 50.0,
            "strong_clip_weight": 1.0,
        }
        stock = {"supervised_loss": nn.BCEWithLogitsLoss(), "consistency_loss": nn.MSELoss()}
        twice = {
            "supervised_loss": Twice("binary_cross_entropy_with_logits"),
            "consistency_loss": Twice("mse_loss"),
        }
    built_in, same, doubled = (
        kit.watched(kit.model(**options, **own), max_steps=1, precision=64).gradients[0]
        for own in ({}, stock, twice)
    )
    torch.testing.assert_close(same, built_in)
    torch.testing.assert_close(doubled, 2 * built_in)


class Noting(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = []

    def forward(self, features, targets):
        self.calls.append((float(torch.rand(())), None if targets is None else targets.dim()))
        return features, targets


def test_an_augmentation_draws_by_seed_and_batch_and_disturbs_nothing_else(kit, monkeypatch):
    calls = []
    for seed in "001":
        monkeypatch.setenv("PL_GLOBAL_SEED", seed)
        watch = kit.watched(kit.model(augmentation=(noting := Noting())))
        calls.append(noting.calls)
    assert [kind for _, kind in calls[0]] == ([3, 2, None] if kit.detects else [None, None]) * 4
    assert calls[0] == calls[1] != calls[2]
    assert len({drawn for drawn, _ in calls[0]}) == len(calls[0])
    assert torch.equal(watch.weights[-1], kit.watched(kit.model()).weights[-1])


class Soft(nn.Module):
    def forward(self, features, targets):
        return features, None if targets is None else torch.full_like(targets, 0.3)


class NotingTargets(nn.BCEWithLogitsLoss):
    seen = set()  # noqa: RUF012

    def forward(self, outputs, targets):
        self.seen.update(targets.flatten().tolist())
        return super().forward(outputs, targets)


@only_mmt
def test_an_augmentations_soft_targets_reach_the_loss(kit):
    kit.watched(kit.model(augmentation=Soft(), supervised_loss=NotingTargets()))
    assert list(NotingTargets.seen) == pytest.approx([0.3])


class Forgetful(nn.Module):
    def forward(self, features, targets=None):
        return features[..., 1:]


class Reversed(nn.Module):
    def forward(self, scores):
        return scores.flip(1)


@only_mmt
def test_postprocessing_replaces_the_median_filter(kit):
    model = kit.model(postprocess=Reversed())
    kit.watched(model).trainer.test(model, kit.data(), verbose=False)
    first = slice(model.raw_scores.lengths[0])
    np.testing.assert_array_equal(
        model.output.scores.values[first], model.raw_scores.values[first][::-1]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"augmentation": Forgetful()}, r"Forgetful must return \(features, targets\)"),
        ({"postprocess": Forgetful()}, "Forgetful must return scores"),
        ({"supervised_loss": nn.Linear(1, 1)}, "cannot have trainable"),
        ({"postprocess": Reversed(), "boxes": True}, "not both"),
        ({"consistency_loss": nn.L1Loss(), "consistency": False}, "needs consistency"),
    ],
)
@only_mmt
def test_a_plug_in_that_breaks_its_contract_is_named(kit, options, message):
    with pytest.raises(sedmeta.SedmetaError, match=message):
        kit.watched(kit.model(**options))
