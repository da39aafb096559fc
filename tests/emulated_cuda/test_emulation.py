"""The emulation sees each fault that it claims to see."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from sedmeta.ops.devices import exact_float32
from tests.emulated_cuda.forks import Fork
from tests.emulated_cuda.process import FAULT_STATUS, counts_in
from tests.runs.processes import finish

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available() or not torch.backends.cuda.is_built(),
    reason="the emulation needs a CUDA build of torch, and no GPU",
)


def emulate(work, **variables):
    return finish(Fork(work, emulated=True, CUDA_VISIBLE_DEVICES=0, **variables))


def ones(*shape, **options):
    return torch.ones(shape, device="cuda", **options)


def mix_devices():
    ones(2) + torch.ones(2)


def read_as_numpy():
    ones(2).numpy()


def wait_during_capture():
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        ones(2).sum().item()


def train_an_rnn_under_autocast():
    with torch.autocast("cuda", torch.bfloat16):
        nn.GRU(2, 2).cuda()(ones(3, 1, 2))


def differentiate_an_rnn_twice():
    inputs = ones(3, 1, 2, requires_grad=True)
    torch.autograd.grad(nn.GRU(2, 2).cuda()(inputs)[0].sum(), inputs, create_graph=True)


def normalise_with_mixed_types():
    weights = ones(2, dtype=torch.bfloat16)
    F.batch_norm(ones(3, 2, dtype=torch.bfloat16), ones(2), ones(2), weights, weights)


def catching(work):
    with pytest.raises(RuntimeError):
        work()


@pytest.mark.parametrize(
    ("work", "card", "message"),
    [
        (mix_devices, "H100", "mixes devices"),
        (read_as_numpy, "H100", ".numpy()"),
        (wait_during_capture, "H100", "during graph capture"),
        (train_an_rnn_under_autocast, "H100", "in float16"),
        (differentiate_an_rnn_twice, "H100", "double backward"),
        (normalise_with_mixed_types, "H100", "weights and statistics of different types"),
        (partial(ones, 2), "V100", "no kernel image"),
    ],
)
def test_a_fault_is_seen_even_if_the_program_catches_it(work, card, message):
    outcome = emulate(partial(catching, work), EMULATED_CARD=card)
    assert outcome.status == FAULT_STATUS, outcome.err
    assert message in outcome.err.partition("FAULT: ")[2]


def replay_with_new_values():
    held, graph, factor = ones(1), torch.cuda.CUDAGraph(), 2
    with torch.cuda.graph(graph):
        product = held.add_(1) * factor
    factor = 100
    graph.replay()
    graph.replay()
    print(held.item(), product.item())


def test_a_graph_freezes_pythons_values_and_its_capture_changes_nothing():
    outcome = emulate(replay_with_new_values)
    assert (outcome.out, counts_in(outcome.err)["graph replays"]) == ("3.0 6.0\n", 2)


def convolve_a_small_excess():
    def excess():
        return (F.conv1d(ones(1, 1, 1) + 2**-12, ones(1, 1, 1)).item() - 1) * 2**12

    with exact_float32():
        exact = excess()
    print(excess(), exact)


@pytest.mark.parametrize(("card", "printed"), [("H100", "0.0 1.0\n"), ("T4", "1.0 1.0\n")])
def test_tf32_rounds_convolutions_until_it_is_turned_off(card, printed):
    outcome = emulate(convolve_a_small_excess, EMULATED_CARD=card)
    assert outcome.out == printed
    assert counts_in(outcome.err).get("TF32 operations", 0) == (card == "H100")
