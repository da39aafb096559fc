import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from sedmeta.inference.find import background, judge, likeness
from sedmeta.inference.find.analysis import Analysis
from sedmeta.inference.find.candidates import candidates
from sedmeta.inference.find.examples import Mark, Track
from sedmeta.inference.find.material import Material
from sedmeta.inference.find.network import REACH, Network, features
from sedmeta.inference.find.scenes import Labelled
from tests.generated import write_calls
from tests.reference import find as reference


def noise(seed, frames, bands=9):
    return np.random.default_rng(seed).exponential(3, (frames, bands)).astype(np.float32)


def test_the_network_and_its_gradient_match_autograd():
    rng = np.random.default_rng(0)
    network, contrast = Network.untrained(9, rng), noise(0, 2100)
    network.parameters += rng.normal(0, 0.02, len(network.parameters))
    inputs = features(np.pad(contrast, ((REACH, REACH), (0, 0)), constant_values=1))
    targets, shares = rng.random((2100, 2), np.float32), rng.random(2100, np.float32) / 2100
    weights, biases = (
        [torch.tensor(part, dtype=torch.float64, requires_grad=True) for part in parts]
        for parts in (network.weights, network.biases)
    )
    logits = reference.logits(weights, biases, torch.tensor(inputs).double())
    np.testing.assert_allclose(network(contrast), logits.detach().sigmoid(), atol=1e-5)
    F.binary_cross_entropy_with_logits(
        logits, torch.tensor(targets).double(), torch.tensor(shares)[:, None], reduction="sum"
    ).backward()
    expected = torch.cat(
        [p.grad.ravel() for pair in zip(weights, biases, strict=True) for p in pair]
    )
    np.testing.assert_allclose(network.gradient(inputs, targets, shares), expected, atol=1e-5)


@given(seed=st.integers(0, 99), length=st.integers(1, 20), frame=st.integers(12, 60))
def test_sliding_correlation_is_pearsons(seed, length, frame):
    level = likeness.levels(noise(seed, 80))
    templates = likeness.cut_templates(level, np.array([[30.0, 30 + length], [0, 7]]))
    expected = [reference.correlation(level, template, frame) for template in templates]
    assert likeness.correlations(level, templates)[:, frame] == pytest.approx(expected, abs=1e-4)


@given(seed=st.integers(0, 99), examples=st.integers(1, 8), negatives=st.integers(0, 30))
def test_a_ruler_is_a_ridge_regression_scaled_by_leaving_each_out(seed, examples, negatives):
    sounds = np.random.default_rng(seed).normal(size=(50, 20))
    sounds[:examples] += 2
    right, wrong, new = np.split(likeness.unit(sounds), [examples, examples + negatives])
    *weights, offset = judge.ruler(right, wrong)
    expected = reference.doubts(right, wrong, new, judge._RIDGE, judge._INTERCEPT)
    np.testing.assert_allclose(new @ weights + offset, expected, atol=1e-4)


@given(st.lists(st.tuples(st.floats(0, 9), st.floats(5, 40)), min_size=1, max_size=6))
def test_the_targets_of_events_decode_to_those_events(gaps_and_lengths):
    spans = 1 + np.cumsum(gaps_and_lengths).reshape(-1, 2)
    scene = Labelled(None, np.zeros((300, 2), np.float32), np.zeros(300, bool))
    for span in spans:
        scene.mark(*span)
    np.testing.assert_allclose(candidates(scene.targets), spans, atol=1.5)


@given(seed=st.integers(0, 99), frames=st.integers(1, 700), gain=st.sampled_from([1e-4, 1e4]))
def test_contrast_is_free_of_gain(seed, frames, gain):
    power = noise(seed, frames)
    plain, scaled = (background.over_background(own, 192, 1e-20) for own in (power, gain * power))
    np.testing.assert_allclose(scaled, plain, rtol=1e-4)


def test_blocks_and_excerpts_hold_the_whole_recordings_contrast(tmp_path, monkeypatch):
    track = Track(tmp_path / "a.wav")
    marks = [Mark(track, *call) for call in write_calls(track.path, count=40)[::19]]
    analysis = Analysis.for_examples(marks)
    (whole,) = background.blocks(analysis, track)
    monkeypatch.setattr(background, "BLOCK_FRAMES", 400)
    monkeypatch.setattr("sedmeta.inference.find.material._FRAMES", 900)
    parts = [
        c[own.start - first :][: len(own)] for c, first, own in background.blocks(analysis, track)
    ]
    np.testing.assert_allclose(np.concatenate(parts), whole.contrast, rtol=1e-4)
    material = Material(analysis, marks)
    assert len(material.contrast) < 1000
    spans = material.spans(marks)
    np.testing.assert_allclose([m[1:3] for m in material.marks(spans)], [m[1:3] for m in marks])
    for mark, (start, _) in zip(marks, spans, strict=True):
        expected = whole.contrast[int(mark.onset / analysis.frame_seconds)]
        np.testing.assert_allclose(material.contrast[int(start)], expected, rtol=1e-4)
