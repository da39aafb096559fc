"""The methods under a user's own Trainer."""

import copy
import platform
import shutil
import subprocess
import sys
from datetime import timedelta

import lightning
import pytest
import torch
from lightning.pytorch import callbacks
from torch import nn

import sedmeta
from sedmeta.audio import LogMel
from sedmeta.backbones import FewShotCRNN
from sedmeta.methods import MAML, MetaMeanTeacher, ProtoNet, SimpleShot
from tests import user_backbones as users
from tests.own_code import BANDS, Net, episodes, mixed_clips, trainer, weights

only_maml = pytest.mark.parametrize("kit", ["maml"], indirect=True)
only_mmt = pytest.mark.parametrize("kit", ["mmt"], indirect=True)


def test_a_new_method_owns_its_backbone(kit):
    model = kit.model().double()
    assert set(model.backbone.parameters()) <= set(model.parameters())
    assert weights(model).dtype == torch.float64
    with pytest.raises(sedmeta.SedmetaError, match="constructor"):
        model.backbone = Net()


class Tempered(MAML):
    def __init__(self, temperature: float = 1.0, **kwargs):
        super().__init__(**kwargs)
        self.temperature = temperature


class Narrow(FewShotCRNN):
    def __init__(self, channels: int):
        super().__init__(width=channels, blocks=2)


class Compressed(LogMel):
    def __init__(self, *args, knee: float = 10.0, **kwargs):
        super().__init__(*args, **kwargs)
        self.knee = knee


@only_maml
def test_subclasses_own_arguments_survive_the_checkpoint(kit):
    model = kit.model(
        Narrow(3), Tempered, temperature=7.0, frontend=Compressed(8000, knee=2.0, mels=12)
    )
    kit.watched(model).trainer.save_checkpoint("mine.ckpt")
    loaded = Tempered.load_from_checkpoint("mine.ckpt", inner_rate=0.25)
    assert (loaded.temperature, loaded.inner_rate, loaded.inner_steps) == (7.0, 0.25, 1)
    assert (loaded.frontend.knee, loaded.frontend.sample_rate) == (2.0, 8000)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    with pytest.raises(sedmeta.SedmetaError, match="not a ProtoNet"):
        ProtoNet.load_from_checkpoint("mine.ckpt", allow=[__name__])


@only_maml
def test_what_was_frozen_stays_frozen_in_a_loaded_model(kit):
    backbone = Net(norm=True)
    backbone.conv.requires_grad_(False)
    backbone.after.eval()
    model = kit.model(backbone, inner_rate=2.0)
    kit.watched(model).trainer.save_checkpoint("mine.ckpt")
    scores = [
        trainer().predict(own, kit.data())
        for own in (model, sedmeta.load_model("mine.ckpt", ["tests"]))
    ]
    torch.testing.assert_close(*scores, rtol=0, atol=0)


def test_predict_gives_the_raw_scores_that_the_test_judges(kit):
    model, data = kit.model(), kit.data()
    fitter = kit.watched(model).trainer
    scores, model.keeps_raw_scores = torch.cat(fitter.predict(model, data)), True
    fitter.test(model, data, verbose=False)
    if kit.detects:
        torch.testing.assert_close(scores[0, :5], torch.from_numpy(model.raw_scores.values[:5]))
    else:
        accuracy = (scores.argmax(-1) == torch.arange(5)).double().mean()
        assert (scores.shape, float(accuracy)) == ((6, 5, 5), pytest.approx(model.results["acc"]))


@only_maml
def test_ema_weight_averaging_leaves_averaged_weights(kit):
    model = kit.model()
    average, *later = kit.watched(model, callbacks.EMAWeightAveraging(decay=0.5)).weights
    for own in later:
        average = (average + own) / 2
    torch.testing.assert_close(weights(model), average)


def test_overfit_batches_repeats_them_and_barebones_trains(kit):
    batches = kit.watched(kit.model(), overfit_batches=2).batches
    assert batches[:2] == batches[2:] and batches[0] != batches[1]
    assert len(kit.watched(kit.model(), barebones=True).rates) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gradient_clip_val": 1.0}, "model.gradient_clip"),
        ({"gradient_clip_algorithm": "value"}, "gradient_clip_algorithm"),
        ({"accumulate_grad_batches": 2}, "model.accumulate"),
        ({"precision": "bf16-true"}, "bf16-true"),
        ({"max_epochs": -1}, "max_steps or max_epochs"),
        ({"callbacks": callbacks.StochasticWeightAveraging(0.1)}, "StochasticWeightAveraging"),
        ({"callbacks": callbacks.GradientAccumulationScheduler({1: 2})}, "model.accumulate"),
        (
            {
                "callbacks": callbacks.ModelCheckpoint(train_time_interval=timedelta(1)),
                "enable_checkpointing": True,
            },
            "train_time_interval",
        ),
        ({"callbacks": callbacks.BatchSizeFinder()}, "BatchSizeFinder"),
        ({"callbacks": callbacks.ModelPruning("l1_unstructured")}, "ModelPruning"),
        ({"callbacks": callbacks.EMAWeightAveraging()}, "model.ema_decay"),
    ],
)
@only_mmt
def test_what_cannot_work_is_refused_by_name(kit, options, message):
    options = dict(options)
    own = [options.pop("callbacks")] if "callbacks" in options else []
    with pytest.raises(sedmeta.SedmetaError, match=message):
        kit.watched(kit.model(), *own, **options)


def test_fine_tuning_a_detector_takes_the_new_classes_and_keeps_the_backbone(recordings, tmp_path):
    model = MetaMeanTeacher(Net(), LogMel(mels=BANDS))
    trainer().fit(model, mixed_clips(recordings))
    before, old, mean = weights(model), model.summary.classes, model.frontend.mean.clone()
    other = shutil.copytree(recordings, tmp_path / "other")
    for table in other.glob("*.tsv"):
        table.write_text(table.read_text().replace(old[0], "wren").replace(old[1], "wren"))
    trainer(max_steps=1).fit(model.eval(), mixed_clips(other))
    assert model.summary.classes == [*old[2:], "wren"]
    assert model(model.silent_features()[None], "teacher").shape[-1] == len(model.thresholds) == 3
    assert 0 < (weights(model) - before).abs().max() < 0.01
    assert torch.equal(model.frontend.mean, mean)
    with pytest.raises(sedmeta.SedmetaError, match="other classes"):
        trainer().validate(model, mixed_clips(recordings))


def test_simpleshot_finds_its_centre_without_validation(class_folders):
    models = []
    for limit in (0, 1.0):
        torch.manual_seed(0)
        models.append(SimpleShot(Net(), LogMel(mels=BANDS)))
        trainer(limit_val_batches=limit).fit(models[-1], episodes(class_folders))
    assert models[0].centre.any()
    assert torch.equal(models[0].centre, models[1].centre)


class Louder(Net):
    def forward(self, features):
        return super().forward(features + 0.5)


class LouderInPlace(Net):
    def forward(self, features):
        return super().forward(features.add_(0.5))


def test_a_backbone_may_change_its_input_in_place(kit):
    trained = []
    for cls in (Louder, LouderInPlace):
        torch.manual_seed(1)
        trained.append(kit.watched(kit.model(cls())).weights[-1])
    assert torch.equal(*trained)


class ChannelsFirst(Net):
    def forward(self, features):
        return super().forward(features).transpose(1, 2)


def test_time_on_the_last_axis_is_refused(kit):
    with pytest.raises(sedmeta.SedmetaError, match="ChannelsFirst must return"):
        kit.watched(kit.model(ChannelsFirst()))


class Silenced(FewShotCRNN):
    def forward(self, features):
        return 0 * super().forward(features)


@only_maml
@pytest.mark.parametrize("by_hook", [False, True])
def test_the_task_batched_form_does_not_bypass_a_users_forward(kit, by_hook):
    backbone = (FewShotCRNN if by_hook else Silenced)(width=2, blocks=2)
    if by_hook:
        backbone.register_forward_hook(lambda module, inputs, output: 0 * output)
    model = kit.model(backbone)
    kit.watched(model, max_steps=1)
    assert not any(parameter.grad.any() for parameter in backbone.parameters())


def test_the_users_module_and_generator_are_left_as_found(kit):
    backbone = users.Recurrent()
    untouched, model = copy.deepcopy(backbone), kit.model(backbone)
    torch.manual_seed(1234)
    kit.watched(model)
    assert torch.equal(torch.rand(3), torch.rand(3, generator=torch.Generator().manual_seed(1234)))
    assert (repr(backbone), backbone.state_dict().keys()) == (
        repr(untouched),
        untouched.state_dict().keys(),
    )
    assert vars(copy.deepcopy(backbone).rnn).keys() == vars(untouched.rnn).keys()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's allocator")
def test_the_allocator_keeps_memory_only_while_our_work_runs():
    script = """if True:
        from sedmeta._utils.allocator import reusing_freed_memory
        def megabytes():
            bytearray(b"x") * 2**28
            return int(open("/proc/self/statm").read().split()[1]) // 256
        with reusing_freed_memory():
            with reusing_freed_memory():
                pass
            print(megabytes())
        print(megabytes())"""
    during, after = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert during > 256 and after < 64


@only_maml
def test_fit_holds_the_allocator_and_lets_go_after_an_error(kit):
    from sedmeta._utils import allocator

    class Fail(lightning.Callback):
        def on_train_batch_end(self, *_):
            raise KeyError(len(allocator._users))

    with pytest.raises(KeyError, match="1"):
        kit.watched(kit.model(), Fail())
    assert not allocator._users


@only_mmt
def test_a_parameter_that_no_gradient_reaches_is_named(kit, caplog):
    model = kit.model()
    model.extra = nn.Parameter(torch.ones(1))
    kit.watched(model, max_steps=1)
    assert "does not reach extra" in caplog.text


@only_maml
def test_the_hooks_around_backward_see_the_loss_and_the_gradient(kit):
    seen = []
    hooks = callbacks.LambdaCallback(
        on_before_backward=lambda trainer, model, loss: seen.append(float(loss)),
        on_after_backward=lambda trainer, model: seen.append(
            model.backbone.conv.weight.grad.norm()
        ),
    )
    logged = kit.watched(kit.model(), hooks, max_steps=1).trainer.callback_metrics
    assert seen[0] == logged["train/loss"]
    assert 0 < seen[1] < logged["train/gradient_norm"]


@only_maml
def test_a_hook_that_nothing_would_call_and_a_compiled_method_are_refused(kit):
    class Clipping(MAML):
        def configure_gradient_clipping(self, *_, **__):
            pass

    with pytest.raises(sedmeta.SedmetaError, match="configure_gradient_clipping"):
        kit.watched(kit.model(cls=Clipping))
    with pytest.raises(sedmeta.SedmetaError, match=r"torch\.compile"):
        kit.watched(torch.compile(kit.model()))


class Saving(MetaMeanTeacher):
    def __init__(self, backbone: nn.Module, gain: float = 1.0, **kwargs):
        super().__init__(backbone, **kwargs)
        self.save_hyperparameters()


@only_mmt
def test_saved_hyperparameters_and_class_weights_leave_a_checkpoint_that_loads(kit):
    loss = nn.BCEWithLogitsLoss(pos_weight=torch.arange(1.0, 5))
    kit.watched(kit.model(cls=Saving, gain=3.0, supervised_loss=loss)).trainer.save_checkpoint(
        "mine.ckpt"
    )
    loaded = Saving.load_from_checkpoint("mine.ckpt", allow=["tests"])
    assert (loaded.hparams.gain, loaded.supervised_loss.pos_weight.tolist()) == (3.0, [1, 2, 3, 4])
