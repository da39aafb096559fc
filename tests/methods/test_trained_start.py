"""The parts of best/maml_gb: varied clips, shifted classes, mixed sound and the whitened head."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power

import sedmeta
from sedmeta.audio import LogMel
from sedmeta.audio.variations import loud_frames
from sedmeta.callbacks import WarmStart
from sedmeta.data.episode_variation import Variation
from sedmeta.heads.whitening import within_class_whitening
from sedmeta.methods import MAML, SimpleShot
from tests.methods.test_maml_options import from_a_classifier
from tests.own_code import BANDS, Net, episodes, trainer

NO_VARIATION = {"time_shift": False, "filter_db": 0, "crop": 1, "stretch": 0, "band_shift": 0}


def plain_whitening(values, labels):
    residuals = np.stack(
        [row - values[labels == k].mean(0) for row, k in zip(values, labels, strict=True)]
    )
    scatter = residuals.T @ residuals
    shrunk = (scatter / scatter.diagonal().mean() + np.eye(len(scatter))) / 2
    return fractional_matrix_power(shrunk, -0.5).real


@given(st.integers(1, 9), st.integers(5, 30), st.integers(0, 10**6))
def test_whitening_is_the_inverse_root_of_the_shrunk_covariance_within_classes(width, clips, seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 2, 3], clips)
    values = rng.normal(size=(clips, width)) @ rng.normal(size=(width, width)) + 9 * labels[:, None]
    found = within_class_whitening(torch.from_numpy(values), torch.from_numpy(labels))
    np.testing.assert_allclose(found, plain_whitening(values, labels), atol=1e-9)


def test_whitening_with_one_clip_a_class_treats_all_directions_alike():
    found = within_class_whitening(torch.randn(4, 3), torch.arange(4))
    torch.testing.assert_close(found / found[0, 0], torch.eye(3))


def test_a_whitened_head_follows_the_backbone_to_the_last_step(class_folders, tmp_path):
    _, start = from_a_classifier(class_folders, tmp_path / "first.ckpt", whiten=True)
    options = {"head": "cosine", "adapted_parts": ["head"], "batch_norm": "stored", "whiten": True}
    model = MAML(Net(norm=True), LogMel(mels=BANDS), inner_steps=0, learning_rate=0.05, **options)
    data = episodes(class_folders)
    trainer(WarmStart(tmp_path / "first.ckpt"), max_steps=3, limit_val_batches=0).fit(model, data)
    assert not torch.allclose(model.classifier.whitening, start.classifier.whitening, atol=1e-3)

    clips, labels = data.labelled_sample()
    assert [data.class_names("train")[k] for k in labels] == [
        path.parent.name for path in data.clip_paths("train")
    ]
    with torch.no_grad():
        pooled = (
            model.eval().classifier.pooling(model.backbone(model.network_input(clips))).double()
        )
        standard, norm = (pooled - pooled.mean(0)) / pooled.std(0), model.classifier.norm
        whitened = standard @ torch.from_numpy(plain_whitening(standard.numpy(), labels.numpy()))
        vectors = whitened * norm.weight + norm.bias
        expected = model.classifier.scale * torch.cosine_similarity(
            vectors[5:, None], vectors[:5], -1
        )
    found = model.adapt(clips[None, :5], torch.arange(5), 5)(clips[None, 5:])[0]
    torch.testing.assert_close(found.double(), expected, atol=0.02, rtol=0)


def test_frames_are_drawn_by_their_energy():
    decibels = 10 * torch.tensor([[1e-9, 1, 1e-9, 2], [1e-9, 1e-9, 1e-9, 1]]).log10()
    frames = loud_frames(decibels.expand(100, 2, 4), (torch.arange(100) + 0.5) / 100)
    assert frames.bincount().tolist() == [0, 25, 0, 75]


def test_a_crop_holds_the_sound_and_is_stretched_and_shifted_within_its_limits():
    clips = torch.full((40, 5, 9, 100), -90.0)
    clips[:, :, 4, 97:] = clips[:, :, 4, :7] = 0  # ten frames, across the ends
    vary = Variation(**NO_VARIATION | {"crop": 0.5, "stretch": 0.5, "band_shift": 2})
    loud = vary(clips, np.random.default_rng(0), 40).flatten(0, 1) == 0
    assert loud.shape == (200, 9, 50) and (loud.any(2).sum(1) == 1).all()
    assert loud.any(2).nonzero()[:, 1].unique().tolist() == [2, 3, 4, 5, 6]
    assert 15 <= loud.sum((1, 2)).max() <= 17


@pytest.fixture
def fitted(class_folders):
    def fit(*callbacks, **options):
        model = SimpleShot(Net(), LogMel(mels=BANDS), learning_rate=0.0, **options)
        trainer(*callbacks, max_steps=1).fit(model, data := episodes(class_folders, tasks=6))
        return model, data.training_batch(0)

    return fit


def test_a_shifted_clip_is_of_its_classs_shifted_twin(fitted):
    model, batch = fitted(class_shifts=[-3, 2])
    inputs, targets = model.labelled_inputs(batch)
    outputs, plain = targets.argmax(-1), model.all_inputs(batch)
    assert torch.equal(outputs // 3, batch.classes.repeat(1, 2))
    for kind, shift in enumerate([0, -3, 2]):
        own = outputs % 3 == kind
        assert own.any()
        torch.testing.assert_close(inputs[own][:, 5:9], plain[own][:, 5 - shift : 9 - shift])


def test_mixed_sound_adds_the_clips_amplitudes_in_their_targets_shares(fitted):
    model, batch = fitted(mixup=5.0, mix_as_sound=True)
    levels = 7.0 * batch.classes[..., None, None].expand_as(batch.support) % 30
    inputs, targets = model.labelled_inputs(batch._replace(support=levels, query=levels))
    powers = 10 ** (7.0 * torch.arange(targets.shape[-1]) % 30 / 10)
    expected = 10 * (targets.square() @ powers / targets.square().sum(-1)).log10()
    assert (targets.amax(-1) < 0.9).any()
    torch.testing.assert_close(
        inputs, model.network_input(expected[..., None, None]).expand_as(inputs)
    )


@pytest.mark.parametrize("shifts", [[], [-3, 2]])
def test_a_warm_start_takes_each_classs_own_row_and_its_twins(fitted, tmp_path, shifts):
    source, _ = fitted(class_shifts=[-3, 2])
    source.trainer.save_checkpoint(tmp_path / "first.ckpt")
    model, _ = fitted(WarmStart(tmp_path / "first.ckpt"), class_shifts=shifts)
    assert torch.equal(model.linear.weight, source.linear.weight[:: 1 if shifts else 3])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MAML(Net(), whiten=True), "needs batch_norm stored"),
        (lambda: SimpleShot(Net(), mix_as_sound=True), "needs a mixup"),
        (lambda: SimpleShot(Net(), class_shifts=[0, 4]), "must differ"),
        (lambda: episodes(".", crop=2.5), "a share of the clip"),
    ],
)
def test_options_that_would_do_nothing_or_mean_something_else_are_refused(make, message):
    with pytest.raises(sedmeta.SedmetaError, match=message):
        make()


def test_a_shift_beyond_the_bands_is_refused(fitted):
    with pytest.raises(sedmeta.SedmetaError, match="leave nothing of"):
        fitted(class_shifts=[BANDS])
