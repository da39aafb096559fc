import copy
import dataclasses

import pytest
import torch
from lightning import Trainer

from sedmeta.algorithms.schedules import adam_rates
from sedmeta.algorithms.self_training import Lesson
from sedmeta.audio import LogMel
from sedmeta.backbones import CRNN, Conformer, DilatedCNN
from sedmeta.core.batches import DataSummary, MixedClips
from sedmeta.data import DetectionDataModule, detection
from sedmeta.methods import MetaMeanTeacher
from tests import user_backbones as users
from tests.reference import mean_teacher as reference

SMALL = {"widths": (4, 8), "pools": ((2, 4), (1, 4))}
BACKBONES = {
    "crnn": lambda dropout=0: CRNN(**SMALL, hidden=5, dropout=dropout),
    "conformer": lambda dropout=0: Conformer(
        **SMALL, width=8, blocks=1, hidden=16, dropout=dropout
    ),
    "dynamic": lambda: CRNN(**SMALL, hidden=5, dropout=0, kernels=3),
    "gru": lambda: users.Recurrent("GRU"),
    "attention": users.Attentive,
    "frozen": users.PartlyFrozen,
}


def sized(backbone, seconds=1.0, frontend=None, classes=3, **options):
    model = MetaMeanTeacher(backbone, frontend or LogMel(mels=16), **{"dropout": 0.0} | options)
    model.size_to(DataSummary([], classes, seconds, ""))
    model.modes.start_training()
    model.prepare_step()
    return model


def random_batch(model, sizes=(3, 2, 4)):
    bands, frames = model.silent_features().shape
    classes = len(model.thresholds)
    features = torch.randn(sum(sizes), bands, frames) + torch.randn(sum(sizes), bands, 1)
    targets = torch.rand(sizes[0], model.steps, classes) ** 4, torch.rand(sizes[1], classes).round()
    return MixedClips(features, *targets, sizes)


def cast(batch, *arguments):
    return MixedClips(*(tensor.to(*arguments) for tensor in batch[:3]), batch.totals)


@pytest.mark.parametrize("joint_pass", [False, True])
@pytest.mark.parametrize(
    ("backbone", "meta", "consistency", "second_order"),
    [
        *((backbone, True, True, True) for backbone in BACKBONES),
        *(
            ("crnn", meta, consistency, False)
            for meta in (False, True)
            for consistency in (False, True)
        ),
    ],
)
def test_the_gradient_equals_plain_autograd(
    backbone, meta, consistency, second_order, joint_pass, device
):
    switches = {"meta": meta, "second_order": second_order, "joint_pass": joint_pass}
    weights = {"strong_weight": 0.7, "weak_weight": 0.3}
    model = sized(
        BACKBONES[backbone](), consistency=consistency, inner_rate=0.5, **switches, **weights
    ).double()
    for parameter in model.networks["student"].parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    batch = cast(random_batch(model), torch.float64)
    student, teacher = (
        copy.deepcopy(dict(model.networks).get(role)) for role in ("student", "teacher")
    )
    loss = reference.total_loss(
        student, teacher, batch, **switches, rate=0.5, weights=(0.7, 0.3, 2)
    )
    expected = reference.flat_gradient(loss, reference.trainable(student))

    gradient, _ = model.to(device).make_step()(cast(batch, device), torch.tensor(2.0))
    by_differences = backbone in ("crnn", "dynamic") and second_order
    assert (gradient.cpu() - expected).norm() < (1e-3 if by_differences else 1e-9) * expected.norm()


@pytest.mark.parametrize("backbone", [CRNN, Conformer])
def test_the_second_order_term_by_itself_at_full_size_with_dropout(backbone, device):
    frontend = LogMel(hop=256) if backbone is CRNN else LogMel(hop=323, mels=64)
    model = sized(backbone(), 2.0, frontend, classes=10, dropout=0.5).to(device)
    batch = cast(random_batch(model, (6, 4, 4)), device)
    model.second_order = False
    vector, _ = model.make_step()(batch, torch.tensor(1.0))
    torch.manual_seed(1)
    exact = copy.deepcopy(model.networks["student"]).double()
    expected = reference.hessian_times(exact, cast(batch, torch.float64), vector.double())

    for mixed, tolerance in [(False, 0.01), (True, 0.1)]:
        step = model.make_step()
        torch.manual_seed(1)
        with torch.autocast(device.type, torch.bfloat16, mixed, cache_enabled=False):
            product = step.inner_step(step.student, batch, step.double_backward).hessian_times(
                vector
            )
        assert (product - expected).norm() / expected.norm() < tolerance


def test_a_lesson_and_a_rate_for_each_weight_equal_plain_autograd(device):
    model = sized(DilatedCNN((4, 4, 4), 6, (1, 3)), self_training=True).double()
    batch, student = cast(random_batch(model), torch.float64), copy.deepcopy(model.student)
    lesson = Lesson(*torch.rand(2, 6, model.steps, 3, dtype=torch.float64))
    own = reference.trainable(student)
    rates = torch.rand(sum(p.numel() for p in own.values()), dtype=torch.float64)
    loss = reference.taught_loss(student, batch, *lesson, rates)
    expected = reference.flat_gradient(loss, own)

    on_device = Lesson(*(part.to(device) for part in lesson))
    changes = {"lesson": on_device, "teacher": None, "inner_rate": rates.to(device)}
    step = dataclasses.replace(model.to(device).make_step(), **changes)
    gradient, _ = step(cast(batch, device), torch.tensor(1.0))
    assert (gradient.cpu() - expected).norm() < 1e-9 * expected.norm()


def test_adams_rates_give_the_step_that_it_takes():
    weights = torch.zeros(5, requires_grad=True)
    optimizer = torch.optim.Adam([weights], 0.01, betas=(0.0, 0.9))
    assert not adam_rates(optimizer, [weights]).any()
    for _ in range(3):
        before, weights.grad = weights.detach().clone(), torch.randn(5)
        optimizer.step()
    torch.testing.assert_close(before - weights, adam_rates(optimizer, [weights]) * weights.grad)


def test_only_the_outer_pass_moves_the_running_statistics():
    model = sized(BACKBONES["crnn"](0.5))
    model.make_step()(random_batch(model), torch.tensor(1.0))
    assert {
        int(b) for name, b in model.named_buffers() if name.endswith("num_batches_tracked")
    } == {1}


@pytest.mark.parametrize(
    ("backbone", "frontend", "parameters", "steps"),
    [(CRNN, LogMel(hop=256), 1_112_420, 156), (Conformer, LogMel(hop=323, mels=64), 2_069_834, 62)],
)
def test_the_papers_networks_have_their_sizes(backbone, frontend, parameters, steps):
    model = sized(backbone(), 10.0, frontend, classes=10)
    assert (
        sum(parameter.numel() for parameter in model.networks["student"].parameters()) == parameters
    )
    assert model.steps == steps


def train(model, root, steps, **options):
    data = DetectionDataModule(root, seconds=1.0, strong_batch=3, weak_batch=2, unlabelled_batch=2)
    options = {
        "accelerator": "cpu",
        "devices": 1,
        "logger": False,
        "enable_checkpointing": False,
    } | options
    Trainer(max_steps=steps, **options).fit(model, data)
    return model


def test_the_teacher_starts_as_the_mean_of_the_students_so_far(recordings):
    model = MetaMeanTeacher(
        BACKBONES["crnn"](), LogMel(mels=16), optimizer="adam", learning_rate=0.1
    )
    before = model.backbone.gru.weight_hh_l0.detach().clone()
    train(model, recordings, 1)
    student, teacher = (network.backbone.gru.weight_hh_l0 for network in model.networks.values())
    assert not torch.equal(student, before)
    torch.testing.assert_close(teacher, (before + student) / 2)


def test_a_trainer_may_validate_on_a_part_of_the_clips(recordings, monkeypatch):
    monkeypatch.setitem(detection._EVALUATION_SECONDS, "cpu", 2)
    model = train(
        MetaMeanTeacher(BACKBONES["crnn"](), LogMel(mels=16)),
        recordings,
        2,
        val_check_interval=2,
        limit_val_batches=3,
    )
    assert 0 <= model.results["psds1"] <= 1


def test_the_ramp_and_the_cuts():
    model = sized(BACKBONES["crnn"](), ramp=0.25, ramp_learning_rate=True, rate_cuts=[200, 300])
    model.trainer = Trainer(max_steps=400, accelerator="cpu", logger=False)
    assert [model.ramp_at(step) for step in (0, 50, 100)] == pytest.approx(
        [0.006738, 0.286505, 1], rel=1e-4
    )
    rates = [1e-3 * model.rate_factor(step) for step in (49, 199, 200, 399)]
    assert rates == pytest.approx([2.86505e-4, 1e-3, 1e-4, 1e-5], rel=1e-4)


@pytest.mark.gpu
@pytest.mark.parametrize("backbone", ["crnn", "conformer"])
def test_the_compiled_graph_trains_like_eager_code(recordings, backbone):
    def trained(fast):
        torch.manual_seed(0)
        model = MetaMeanTeacher(BACKBONES[backbone](), LogMel(mels=16), dropout=0.0, compile=fast)
        model.backbone.capturable = fast
        return train(model, recordings, 5, accelerator="cuda", precision=64).state_dict()

    torch.testing.assert_close(trained(True), trained(False), atol=1e-6, rtol=1e-6)
