import math
from functools import partial

import lightning
import pytest
import torch
from lightning.pytorch import callbacks
from lightning.pytorch.tuner import Tuner
from torch.optim import SGD, lr_scheduler

import sedmeta
from tests.own_code import Net, trainer, weights

only_maml = pytest.mark.parametrize("kit", ["maml"], indirect=True)


def test_a_subclass_keeps_its_own_groups_rates_and_scheduler(kit):
    class Own(kit.cls):
        def configure_optimizers(self):
            backbone = list(self.backbone.parameters())
            rest = [p for p in self.parameters() if all(p is not q for q in backbone)]
            optimizer = SGD([{"params": backbone, "lr": 0.0}, {"params": rest, "lr": 0.08}])
            halving = lr_scheduler.ExponentialLR(optimizer, 0.5)
            schedule = {"scheduler": halving, "interval": "step", "frequency": 2}
            return {"optimizer": optimizer, "lr_scheduler": schedule}

    model = kit.model(cls=Own)
    before, watch = weights(model), kit.watched(model)
    assert watch.rates == [[0, 0.08], [0, 0.08], [0, 0.04], [0, 0.04]]
    assert torch.equal(weights(model), before)


def test_two_optimisers_both_step_and_count_as_one(kit):
    class Own(kit.cls):
        def configure_optimizers(self):
            backbone = set(self.backbone.parameters())
            return [
                SGD([p for p in self.trainable if p not in backbone], 0.1),
                SGD(list(backbone), 0.1),
            ]

    model = kit.model(cls=Own)
    before, watch = weights(model), kit.watched(model)
    assert (len(watch.rates), watch.trainer.global_step) == (4, 4)
    assert not torch.equal(weights(model), before)


def test_any_optimiser_and_scheduler_with_rates_for_the_parts(kit):
    model = kit.model(
        optimizer=partial(SGD, momentum=0.0),
        scheduler=partial(lr_scheduler.ExponentialLR, gamma=0.5),
        scheduler_interval="epoch",
        learning_rate=0.4,
        part_rates={"backbone": 0.1, "backbone.after": 0.0},
    )
    before, watch = weights(model), kit.watched(model)
    assert watch.rates == [[0.4, 0.1], [0.4, 0.1], [0.2, 0.05], [0.2, 0.05]]
    size = sum(parameter.numel() for parameter in model.backbone.parameters())
    gradient = watch.gradients[0][-size:][: before.numel()].view_as(before)
    torch.testing.assert_close(watch.weights[0], before - 0.1 * gradient)


@only_maml
@pytest.mark.parametrize(
    ("optimizer", "rate"), [(SGD, 0.3), (partial(SGD, lr=0.2), 0.2), (lambda p: SGD(p, 0.1), 0.1)]
)
def test_an_optimisers_own_rate_wins_and_the_cosine_applies(kit, optimizer, rate):
    rates = kit.watched(kit.model(optimizer=optimizer, learning_rate=0.3)).rates
    assert [r for (r,) in rates] == pytest.approx(
        [rate * (1 + math.cos(math.pi * n / 4)) / 2 for n in range(4)]
    )


@only_maml
def test_a_checkpoint_keeps_torchs_optimisers_and_asks_for_others_again(kit):
    for name, optimizer in {"known": partial(SGD, momentum=0.7), "other": lambda p: SGD(p)}.items():
        kit.watched(kit.model(optimizer=optimizer), max_steps=1).trainer.save_checkpoint(name)
    load = partial(kit.cls.load_from_checkpoint, allow=["tests"])
    assert kit.watched(load("known")).trainer.optimizers[0].defaults["momentum"] == 0.7
    with pytest.raises(sedmeta.SedmetaError, match="give it again"):
        kit.watched(load("other"))
    assert len(kit.watched(load("other", optimizer="adam")).rates) == 4


@only_maml
def test_a_rate_that_a_callback_sets_is_not_overwritten(kit):
    class Tenth(lightning.Callback):
        def on_train_epoch_start(self, trainer, model):
            trainer.optimizers[0].param_groups[0]["lr"] *= 0.1**trainer.current_epoch

    plain, cut = (kit.watched(kit.model(), *own).rates for own in ([], [Tenth()]))
    assert [b / a for (a,), (b,) in zip(plain, cut, strict=True)] == pytest.approx([1, 1, 0.1, 0.1])


@only_maml
def test_a_plateau_scheduler_follows_the_monitor(kit):
    plateau = partial(
        lr_scheduler.ReduceLROnPlateau, patience=0, threshold=100, threshold_mode="abs"
    )
    with pytest.raises(sedmeta.SedmetaError, match="give it mode max"):
        kit.watched(kit.model(scheduler=plateau))
    watch = kit.watched(kit.model(scheduler=partial(plateau, mode="max")), max_steps=6)
    assert [rate for (rate,) in watch.rates] == pytest.approx([1e-3] * 4 + [1e-4] * 2)


def test_gradient_clip_bounds_the_gradient(kit):
    watch = kit.watched(kit.model(gradient_clip=1e-4), precision="bf16-mixed")
    assert [float(own.norm()) for own in watch.gradients] == pytest.approx([1e-4] * 4, rel=0.02)
    assert watch.trainer.callback_metrics["train/gradient_norm"] > 1e-2


def test_accumulate_steps_along_the_mean_gradient_of_new_batches(kit):
    still = {"optimizer": SGD, "learning_rate": 0.0} | (
        {"consistency": False} if kit.detects else {}
    )
    single = kit.watched(kit.model(**still))
    double = kit.watched(kit.model(**still, accumulate=2), max_steps=2)
    assert double.batches == single.batches
    assert len(set(double.batches)) == 4
    expected = torch.stack(single.gradients).unflatten(0, (2, 2)).mean(1)
    torch.testing.assert_close(torch.stack(double.gradients), expected)


def test_a_checkpoint_within_an_accumulation_resumes_exactly(kit):
    class Save(lightning.Callback):
        def on_train_batch_end(self, trainer, model, *_):
            if model.batches_completed == 4:
                trainer.save_checkpoint("half.ckpt")

    whole, resumed = (kit.model(Net(norm=True), accumulate=3) for _ in range(2))
    kit.watched(whole, Save())
    kit.watched(resumed, ckpt_path="half.ckpt")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_frozen_steps_hold_a_part_and_its_statistics_still(kit):
    class Statistics(list, lightning.Callback):
        def on_train_batch_end(self, trainer, model, *_):
            self.append(int(model.backbone.after.num_batches_tracked))

    model, counts = kit.model(Net(norm=True), frozen_steps={"backbone": 3}), Statistics()
    before, watch = weights(model), kit.watched(model, counts)
    assert [torch.equal(own, before) for own in watch.weights] == [True, True, True, False]
    assert list(counts) == [0, 0, 0, 0 if kit.cls.__name__ == "MAML" else 1]


class Thaw(lightning.Callback):
    def on_train_epoch_start(self, trainer, model):
        if trainer.current_epoch == 1:
            model.backbone.requires_grad_(True)


@pytest.mark.parametrize(
    "thawing", [Thaw, partial(callbacks.BackboneFinetuning, 1, train_bn=False)]
)
def test_a_callback_can_unfreeze_the_backbone_and_the_run_resumes(kit, thawing):
    def frozen():
        torch.manual_seed(0)
        return kit.model(Net(norm=True).requires_grad_(False))

    model, resumed = frozen(), frozen()
    saving = callbacks.ModelCheckpoint(".", "{step}", every_n_train_steps=3, save_top_k=-1)
    before = weights(model)
    watch = kit.watched(model, thawing(), saving, max_steps=6, enable_checkpointing=True)
    assert [torch.equal(own, before) for own in watch.weights[:3]] == [True, True, False]
    kit.watched(resumed, thawing(), max_steps=6, ckpt_path="step=3.ckpt")
    torch.testing.assert_close(resumed.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"part_rates": {"bakbone": 0.1}}, "Did you mean backbone?"),
        ({"frozen_steps": {"backbone.cnv": 1}}, "Did you mean backbone.conv?"),
        ({"part_rates": {"head": -1}}, "part_rates.head must be at least 0"),
        ({"optimizer": torch.optim.LBFGS}, "LBFGS"),
        ({"optimizer": "sgd"}, "must be a class"),
        ({"scheduler": lr_scheduler.StepLR}, "step_size"),
        ({"scheduler_interval": "epoch"}, "needs a scheduler"),
    ],
)
@only_maml
def test_mistakes_are_named(kit, options, message):
    with pytest.raises(sedmeta.SedmetaError, match=message):
        kit.watched(kit.model(**options))


def test_the_learning_rate_finder_sweeps_the_rate_and_training_follows_it(kit):
    model, fitter = kit.model(), trainer(max_steps=30)
    before = weights(model)
    found = Tuner(fitter).lr_find(
        model, datamodule=kit.data(steps_per_epoch=30), num_training=15, early_stop_threshold=None
    )
    assert len(found.results["loss"]) == 15
    assert torch.equal(weights(model), before)
    assert kit.watched(model).rates[0] == [found.suggestion()]
