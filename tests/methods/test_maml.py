import functools

import pytest
import torch
from lightning import Trainer

from sedmeta.algorithms.trials import vmap_trial
from sedmeta.audio import LogMel
from sedmeta.backbones import FewShotCRNN, LastStep
from sedmeta.core.batches import DataSummary
from sedmeta.data import EpisodeDataModule
from sedmeta.methods import MAML
from tests import user_backbones as users
from tests.methods.orders import each_order_and_device
from tests.reference import maml as reference

BACKBONES = {
    "crnn": lambda: FewShotCRNN(width=6, blocks=3),
    "paper pooling": lambda: FewShotCRNN(width=6, blocks=4, whole_clip=False),
    "batch norm": users.Convolutional,
    "gru": lambda: users.Recurrent("GRU"),
    "lstm": lambda: users.Recurrent("LSTM"),
    "attention": users.Attentive,
    "frozen": users.PartlyFrozen,
}
SETTINGS = {"steps": 2, "rate": 0.1, "smoothing": 0.1}
every_backbone = pytest.mark.parametrize("backbone", BACKBONES)


def sized(backbone, device="cpu", **options):
    options = {"inner_steps": 2, "inner_rate": 0.1, "dropout": 0.0} | options
    model = MAML(BACKBONES[backbone](), LogMel(mels=20), **options)
    model.size_to(DataSummary(["a", "b", "c"], 3, 1.0, ""))
    model.modes.start_training()
    with torch.no_grad():
        for parameter in model.parameters():  # negative gains and non-zero shifts too
            parameter += torch.randn_like(parameter) * (0.8 if parameter.dim() == 1 else 0.02)
    return model.double().to(device)


def tasks(device="cpu", ways=3):
    support, query = torch.randn(2, 3, 2 * ways, 20, 32, dtype=torch.float64, device=device)
    labels = torch.arange(ways, device=device).repeat_interleave(2)
    return support, labels, query + 0.5, labels


@every_backbone
@each_order_and_device
def test_task_gradients_equal_the_plain_loop(backbone, second_order, device):
    model, batch = sized(backbone, second_order=second_order), tasks()
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        plain = reference.PlainClassifier.like(model.classifier)
        expected = reference.task_gradients(plain, *batch, **SETTINGS, second_order=second_order)
    assert expected.abs().max() > 1e-3
    model.to(device)
    batch = [tensor.to(device) for tensor in batch]
    by_default = model.meta_gradients(*batch)[0]
    in_one_pass = model.inner_loop.meta_gradients(*batch, second_order)[0]  # as on a GPU
    for gradients in (by_default, in_one_pass):
        torch.testing.assert_close(gradients.cpu(), expected, rtol=1e-8, atol=1e-9)


def test_second_order_differs_from_first():
    model, batch = sized("crnn"), tasks()
    first, second = (model.inner_loop.meta_gradients(*batch, order)[0] for order in (False, True))
    assert (first - second).norm() > 0.01 * first.norm()


@every_backbone
def test_queries_are_scored_alone_with_the_supports_statistics(backbone, device):
    model = sized(backbone).eval()
    support, labels, query, _ = tasks()
    plain = reference.PlainClassifier.like(model.classifier)
    expected = [
        reference.logits_with_support_statistics(
            plain, reference.adapt(plain, s, labels, **SETTINGS), s, q
        )
        for s, q in zip(support, query, strict=True)
    ]
    model.to(device)
    with torch.inference_mode():
        score = model.adapt(support.to(device), labels.to(device), 3)
        query = query.to(device)
        torch.testing.assert_close(score(query).cpu(), torch.stack(expected))
        torch.testing.assert_close(score(query[:, :1]), score(query)[:, :1])
        assert not torch.allclose(score(query, transductive=True), score(query))


@pytest.mark.parametrize("ways", [2, 7])
def test_other_numbers_of_ways_start_from_prototypes(ways):
    model = sized("crnn", inner_steps=0).eval()
    support, labels, _, _ = tasks(ways=ways)
    logits = model.adapt(support[:, ::2], labels[::2], ways)(support[:, ::2])
    assert (logits.argmax(-1) == torch.arange(ways)).all()


@pytest.mark.parametrize("backbone", ["crnn", "gru", "attention"])
def test_mixed_precision_points_the_same_way(backbone, device):
    model, batch = sized(backbone, device, inner_rate=0.01), tasks(device)
    for clips in batch[::2]:  # clips of pure noise differ by little more than the rounding
        clips += 3 * torch.randn_like(clips[..., :1])
    exact = model.meta_gradients(*batch)[0]
    with torch.autocast(device.type, torch.bfloat16, cache_enabled=False):
        mixed = model.float().meta_gradients(*batch)[0]
    assert mixed.dtype == torch.float32
    assert torch.cosine_similarity(mixed.double(), exact).median() > 0.9


def test_tasks_share_a_pass_only_where_vmap_allows():
    shares = {}
    for backbone in (users.Branching(), users.Recurrent("LSTM", 0.2), users.Attentive(0.2)):
        model = MAML(backbone)
        model.size_to(DataSummary([], 5, 0.5, ""))
        trial = functools.partial(vmap_trial, model.inner_loop, torch.randn(2, 5, 128, 16))
        shares[type(backbone).__name__] = model.fast_paths.check("vmap", trial, model.classifier)
    assert shares == {"Branching": False, "Recurrent": True, "Attentive": True}


def test_the_papers_network_has_its_parameter_count():
    model = MAML(FewShotCRNN(whole_clip=False), pooling=LastStep())
    model.size_to(DataSummary([], 5, 5.0, ""))
    assert sum(parameter.numel() for parameter in model.parameters()) == 120_709


@pytest.mark.gpu
def test_the_cuda_graph_trains_like_eager_code(class_folders):
    def train(capturable):
        torch.manual_seed(0)
        model = MAML(FewShotCRNN(width=8), inner_steps=2, inner_rate=0.05, dropout=0.0)
        model.backbone.capturable = capturable
        trainer = Trainer(
            accelerator="cuda",
            devices=1,
            precision=64,
            max_steps=8,
            logger=False,
            enable_checkpointing=False,
        )
        trainer.fit(model, EpisodeDataModule(class_folders, tasks=4, validation_tasks=2))
        return model.state_dict()

    torch.testing.assert_close(train(True), train(False))


@pytest.mark.parametrize("second_order", [False, True])
def test_meta_curvature_equals_the_plain_loop(second_order):
    model, batch = sized("crnn", curvature=True, second_order=second_order), tasks()
    plain, factors = reference.PlainClassifier.like(model.classifier), list(model.curvature.factors)
    by_name = {
        name: [factors[p] for p in places] for name, places in model.curvature.positions.items()
    }
    expected = reference.task_gradients(
        plain, *batch, **SETTINGS, second_order=second_order, curvature=by_name
    )
    assert expected[:, -factors[-2].numel() :].abs().max() > 1e-3
    torch.testing.assert_close(model.meta_gradients(*batch)[0], expected, rtol=1e-8, atol=1e-9)
    support, labels, query, _ = tasks(ways=4)
    assert model.eval().adapt(support, labels, 4)(query).shape == (3, 8, 4)


@pytest.mark.parametrize("backbone", ["crnn", "gru"])
def test_a_task_of_nothing_but_silence_stays_finite(backbone):
    model = sized(backbone, inner_steps=8, inner_rate=0.4).float()
    silence, labels = model.silent_features().expand(1, 3, -1, -1), torch.arange(3)
    assert model.meta_gradients(silence, labels, silence, labels)[0].isfinite().all()
    assert model.eval().adapt(silence, labels, 3)(torch.randn_like(silence)).isfinite().all()


@pytest.mark.parametrize("backbone", ["gru", "frozen"])
def test_scoring_under_vmap_equals_one_task_at_a_time(backbone):
    model, (support, labels, query, _) = sized(backbone).eval(), tasks()
    together = model.adapt(support, labels, 3)(query)
    torch.testing.assert_close(together[1:2], model.adapt(support[1:2], labels, 3)(query[1:2]))


@pytest.mark.parametrize("kind", ["GRU", "LSTM", "RNN"])
def test_recurrent_backbones_train_and_adapt_in_mixed_precision(kind, class_folders, device):
    model = MAML(users.Recurrent(kind), LogMel(mels=20), inner_steps=2, second_order=True)
    sizes = {"seconds": 0.5, "tasks": 2, "steps_per_epoch": 1, "validation_tasks": 2}
    data = EpisodeDataModule(class_folders, **sizes)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(
        accelerator=device.type, devices=1, precision="bf16-mixed", max_steps=1, **quiet
    )
    trainer.fit(model, data)
    assert trainer.callback_metrics["train/loss"].isfinite()
    assert 0 < trainer.validate(model, data, verbose=False)[0]["val/map"] <= 1
