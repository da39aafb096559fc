import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sedmeta.algorithms import MeanWeighting, MinNormWeighting
from sedmeta.algorithms.inner_loop import task_losses
from tests.reference.maml import min_norm_weights


def random_gradients(seed, tasks):
    rng = np.random.default_rng(seed)
    return torch.from_numpy(rng.normal(size=(tasks, 200)) * rng.uniform(0.5, 2, size=(tasks, 1)))


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_frank_wolfe_converges_to_an_independent_solvers_weights(seed, tasks):
    gradients = random_gradients(seed, tasks)
    weights = MinNormWeighting(rounds=20_000, tolerance=1e-9)(gradients, None)
    expected = min_norm_weights((gradients @ gradients.T).numpy() / 200)
    np.testing.assert_allclose(weights, expected, atol=1e-3)


@given(st.integers(0, 10**6), st.integers(2, 50))
def test_the_papers_stopping_rule_comes_near_the_least_norm(seed, tasks):
    gradients = random_gradients(seed, tasks)
    weights = MinNormWeighting()(gradients, None)
    best = torch.from_numpy(min_norm_weights((gradients @ gradients.T).numpy() / 200))
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert (weights @ gradients).norm() <= gradients.mean(0).norm()
    assert (weights @ gradients).norm() <= 1.1 * (best @ gradients).norm()


@pytest.mark.parametrize(
    ("gradients", "expected"),
    [
        ([[0, 0], [0, 0]], [0.5, 0.5]),
        ([[1, 2], [1, 2]], [0.5, 0.5]),
        ([[1, 0], [3, 0]], [1, 0]),
        ([[1, 0], [-3, 0]], [0.75, 0.25]),
    ],
)
def test_degenerate_gradients(gradients, expected):
    assert MinNormWeighting()(torch.tensor(gradients).double(), None).tolist() == expected


def test_the_mean_weighs_tasks_equally():
    assert MeanWeighting()(None, torch.rand(4)).tolist() == [0.25] * 4


def test_the_papers_smoothing_is_an_eighth_in_pytorchs_terms():
    logits, labels = torch.randn(1, 10, 5), torch.arange(10) % 5
    expected = torch.nn.functional.cross_entropy(logits[0], labels, label_smoothing=0.125)
    torch.testing.assert_close(task_losses(logits, labels, 0.1)[0], expected)


def test_dividing_by_the_loss_and_norm_favours_hard_tasks_where_mgda_favours_easy_ones():
    losses = torch.tensor([0.5, 1.0, 2.0])
    gradients = torch.diag(losses)

    def weights(divide_by):
        return MinNormWeighting(1000, 0, divide_by)(gradients, losses).tolist()

    assert weights("nothing") == pytest.approx([16 / 21, 4 / 21, 1 / 21])
    assert weights("norm") == weights("loss") == pytest.approx([1 / 3] * 3)
    assert weights("loss_and_norm") == pytest.approx([1 / 21, 4 / 21, 16 / 21])
