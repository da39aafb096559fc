"""MAML with a cosine head, stored statistics, and a choice of the parts that adapt."""

import copy

import pytest
import torch
from torch import nn

import sedmeta
from sedmeta.audio import LogMel
from sedmeta.callbacks import WarmStart
from sedmeta.methods import MAML, SimpleShot
from tests.methods.orders import each_order_and_device
from tests.methods.test_maml import SETTINGS, sized, tasks
from tests.own_code import BANDS, Net, episodes, trainer
from tests.reference import maml as reference


@each_order_and_device
@pytest.mark.parametrize(
    ("backbone", "parts", "batch_norm"),
    [
        ("crnn", ["backbone", "head"], "episode"),
        ("crnn", ["head"], "episode"),
        ("crnn", ["backbone.convs.2", "head"], "stored"),
        ("gru", ["head"], "stored"),
        ("gru", ["backbone.rnn"], "episode"),
    ],
)
def test_the_cosine_heads_gradients_equal_the_plain_loop(
    backbone, parts, batch_norm, second_order, device
):
    model = sized(
        backbone,
        head="cosine",
        adapted_parts=parts,
        batch_norm=batch_norm,
        second_order=second_order,
    )
    classifier, (support, labels, query, _) = model.classifier, tasks()
    for name, buffer in classifier.named_buffers():
        buffer += 0.3 * torch.rand_like(buffer) if "running" in name else 0
    with classifier.episode_statistics():
        layers = classifier.backbone, classifier.pooling, classifier.norm, nn.Identity()
        plain = copy.deepcopy(reference.PlainClassifier(*layers))
    plain.norm.train(batch_norm == "episode")

    def adapts(name):
        is_head = not name.startswith("backbone.")
        return "head" in parts if is_head else name.startswith(tuple(f"{p}." for p in parts))

    expected, scale = [], classifier.scale.detach().clone().requires_grad_()
    for own, queries in zip(support, query, strict=True):
        logits = reference.cosine_task(
            plain, scale, own, labels, queries, adapts, **SETTINGS, second_order=second_order
        )
        loss = reference.loss(logits, labels, SETTINGS["smoothing"])
        slopes = torch.autograd.grad(loss, [scale, *plain.parameters()], materialize_grads=True)
        expected.append(torch.cat([slope.flatten() for slope in slopes]))
    batch = [tensor.to(device) for tensor in (support, labels, query, labels)]
    model.to(device)
    for gradients in (
        model.meta_gradients(*batch),
        model.inner_loop.meta_gradients(*batch, second_order),
    ):
        torch.testing.assert_close(gradients[0].cpu(), torch.stack(expected), rtol=1e-7, atol=1e-9)


def from_a_classifier(root, path, **options):
    source = SimpleShot(Net(norm=True), LogMel(mels=BANDS), width=None, cosine_scale=10.0)
    (first := trainer()).fit(source, episodes(root))
    first.save_checkpoint(path)
    options = {"head": "cosine", "adapted_parts": ["head"], "batch_norm": "stored"} | options
    model = MAML(Net(norm=True), LogMel(mels=BANDS), learning_rate=0.0, **options)
    trainer(WarmStart(path), max_steps=1).fit(model, episodes(root))
    return source.eval(), model.eval()


def test_without_inner_steps_it_gives_the_classifiers_cosines_at_any_number_of_ways(
    class_folders, tmp_path
):
    source, model = from_a_classifier(class_folders, tmp_path / "first.ckpt", inner_steps=0)
    support, query = 10 * torch.randn(2, 1, 7, BANDS, 16)
    expected = 10 * torch.cosine_similarity(source(query)[:, :, None], source(support)[:, None], -1)
    torch.testing.assert_close(model.adapt(support, torch.arange(7), 7)(query), expected.detach())


def test_an_evaluation_embeds_each_clip_once_and_scores_as_adapt_does(class_folders, tmp_path):
    _, model = from_a_classifier(class_folders, tmp_path / "first.ckpt", inner_steps=3)
    data, heard = episodes(class_folders, test_tasks=50), []
    hook = model.backbone.register_forward_hook(lambda _, inputs, __: heard.append(len(inputs[0])))
    (scores,) = trainer().predict(model, data)
    assert sum(heard) == len(data.clip_paths("test")) == 20
    hook.remove()
    batch = next(iter(data.test_dataloader()))
    logits = model.adapt(batch.support, batch.support_labels, 5)(batch.query)
    torch.testing.assert_close(scores, logits.double().softmax(-1), atol=1e-4, rtol=0)


def test_stored_statistics_come_from_the_training_clips_or_are_refused(class_folders):
    model, data = (
        MAML(Net(), LogMel(mels=BANDS), batch_norm="stored", learning_rate=0.0),
        episodes(class_folders),
    )
    trainer(max_steps=1).fit(model, data)
    pooled = model.classifier.pooling(model.backbone(model.network_input(data.training_sample())))
    torch.testing.assert_close(model.classifier.norm.running_mean, pooled.mean(0))
    with pytest.raises(sedmeta.SedmetaError, match="a trained backbone"):
        trainer().fit(MAML(Net(norm=True), LogMel(mels=BANDS), batch_norm="stored"), data)
    with pytest.raises(sedmeta.SedmetaError, match=r"Did you mean backbone\.conv"):
        MAML(Net(), adapted_parts=["backbone.cnv"])


def test_curvature_learns_a_rate_for_each_weight_that_adapts_and_no_other():
    options = {"head": "cosine", "adapted_parts": ["head"]}
    plain, curved = sized("crnn", **options), sized("crnn", **options, curvature=True)
    curved.classifier.load_state_dict(plain.classifier.state_dict())
    for factor in curved.curvature.factors:
        factor.data.fill_(1)
    expected, found = (
        model.meta_gradients(*batch)[0] for batch in [tasks()] for model in (plain, curved)
    )
    torch.testing.assert_close(found[:, : expected.shape[1]], expected)
    assert found[:, expected.shape[1] :].shape == (3, 1 + 6 + 6) and found[:, -6:].all()
