"""The CPU's fused kernels, against stock layers in float64."""

import copy

import pytest
import torch
from torch import nn

from sedmeta.backbones import CRNN, DeepCNN, DilatedCNN, FewShotCRNN
from sedmeta.backbones.conv_stack import ConvStack
from sedmeta.backbones.dropout import TapedDropout
from sedmeta.backbones.modes import norm_layers
from sedmeta.ops.cpu import compiling, launch
from sedmeta.ops.cpu.blocks import fusing_sequences
from sedmeta.ops.operations import SharedOperations
from sedmeta.ops.tape import Tape
from sedmeta.ops.task_axis import over_tasks, without_running_statistics


@pytest.fixture(autouse=True)
def launched(monkeypatch):
    """The kernels that have run. They take inputs of any size here."""
    names, run = set(), compiling.run_kernel
    monkeypatch.setattr(launch, "_FEWEST_VALUES", 1)
    monkeypatch.setattr(
        compiling, "run_kernel", lambda name, *rest: names.add(name) or run(name, *rest)
    )
    torch.manual_seed(0)
    with launch.cpu_kernels():
        if not launch.kernels_take(torch.ones(1)):
            pytest.skip("The kernels are for x86 processors.")
        yield names


class Layers(nn.Module):
    def __init__(self, *after_each_norm, **conv):
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, width in (1, 21), (21, 5):
            own = nn.Conv2d(inputs, width, **{"kernel_size": 3, "padding": 1} | conv)
            self.layers.append(nn.Sequential(own, nn.BatchNorm2d(width)))
            self.layers.extend(copy.deepcopy(after_each_norm))

    def forward(self, features):
        return self.layers(features[:, None]).flatten(2)


NETWORKS = {
    "max": lambda: Layers(nn.ReLU(), nn.MaxPool2d(3)),
    "max first": lambda: Layers(nn.MaxPool2d((2, 4), ceil_mode=True), nn.ReLU(), bias=False),
    "mean": lambda: Layers(nn.ReLU(inplace=True), nn.AvgPool2d((3, 2))),
    "ragged mean": lambda: Layers(nn.ReLU(), nn.AvgPool2d(3, ceil_mode=True), padding="same"),
    "overlapping": lambda: Layers(nn.ReLU(), nn.MaxPool2d(3, 2)),
    "padded pool": lambda: Layers(nn.ReLU(), nn.AvgPool2d(2, padding=1)),
    "strided": lambda: Layers(nn.ReLU(), stride=2),
    "reflected": lambda: Layers(nn.ReLU(), padding_mode="reflect"),
    "gated": lambda: ConvStack([19, 33], [(2, 2), (1, 2)], True, 0.3),
    "dynamic": lambda: ConvStack([16, 7], [(2, 2), (1, 2)], True, 0, kernels=2),
    "dropout": lambda: ConvStack([8, 17], [(2, 3), (1, 1)], False, 0.3),
    "gru": lambda: CRNN([5, 6], [(2, 2), (1, 2)], 21, dropout=0),
    "few-shot": lambda: FewShotCRNN(20, 2),
    "deep": lambda: DeepCNN([6, 18, 8], 2),
    "dilated": lambda: DilatedCNN([4, 8, 17], 8, [1]),
}


def built(name, features):
    """With gains of either sign, and statistics that are not the batch's."""
    network = NETWORKS[name]()
    with torch.no_grad():
        network(features)
        for norm in network.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.weight.normal_()
                norm.bias.normal_(0, 0.3)
                norm.running_var.mul_(1.3)
    return network


def flat(tensors):
    return torch.cat([own.flatten().double() for own in tensors])


def error(found, expected):
    return float((found - expected).detach().norm() / expected.detach().norm())


def results(network, features, masks, orders=1):
    """The output, the gradient, the gradient of that, and the buffers."""
    weights = list(network.parameters())
    with masks, SharedOperations(), fusing_sequences(network, features):
        found = [network(features).double()]
    for order in range(orders):
        loss = (found[-1].flatten() + torch.arange(found[-1].numel())).sin().mean()
        options = {"create_graph": order + 1 < orders, "materialize_grads": True}
        with torch.autocast("cpu", enabled=False):
            found.append(flat(torch.autograd.grad(loss, weights, **options)))
    return [*found, flat(network.buffers())]


@pytest.mark.parametrize(("training", "orders"), [(True, 1), (False, 1), (True, 2), (False, 2)])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_matches_its_float64_self(name, training, orders, launched):
    features, tape = torch.randn(5, 23, 37) + 2, Tape()
    network = built(name, features).train(training)
    reference = copy.deepcopy(network).double()
    launched.clear()
    found = results(network, features, tape.recording(), orders)
    assert "map_kernels.pool" in launched
    launched.clear()
    expected = results(reference, features.double(), tape.replaying(), orders)
    assert not launched
    assert max(map(error, found, expected)) < 2e-4
    assert not any("forward" in vars(layer) for layer in network.modules())


@pytest.mark.parametrize("name", ["max", "mean", "gated", "gru"])
def test_bfloat16_is_about_as_exact_as_pytorchs(name):
    features, tape = torch.randn(4, 40, 50), Tape()
    network = built(name, features)
    expected = results(copy.deepcopy(network).double(), features.double(), tape.recording())
    errors = []
    for allowed in (True, False):
        with launch.cpu_kernels(allowed), torch.autocast("cpu"):
            found = results(copy.deepcopy(network), features, tape.replaying())
        errors.append(torch.tensor(list(map(error, found, expected))))
    # A few winners and ReLUs that land on the other side make most of either error.
    assert (errors[0] < 2.5 * errors[1] + 1e-3).all()


@pytest.mark.parametrize("whole_clip", [False, True])
def test_tasks_side_by_side_match_float64_to_second_order(whole_clip, launched):
    network, features = FewShotCRNN(20, 2, whole_clip=whole_clip), torch.randn(3, 4, 23, 31) + 1
    weights = {name: torch.randn(3, *own.shape) / 3 for name, own in network.named_parameters()}

    def derivatives(dtype):
        own = {name: value.to(dtype).requires_grad_() for name, value in weights.items()}
        found = [network.forward_tasks(own, network.prepare_tasks(features.to(dtype)))]
        for keeps_graph in (True, False):
            options = {"create_graph": keeps_graph, "materialize_grads": True}
            loss = found[-1].square().sum()
            found.append(flat(torch.autograd.grad(loss, list(own.values()), **options)))
        return found

    assert max(map(error, derivatives(torch.float32), derivatives(torch.float64))) < 1e-3
    assert {"patch_kernels.maxima", "map_kernels.unpool"} <= launched


@pytest.mark.parametrize("name", ["max", "gated", "few-shot"])
def test_a_query_takes_the_supports_statistics_and_no_other_querys(name):
    support, queries = torch.randn(1, 3, 23, 37), 2 * torch.randn(1, 4, 23, 37) + 1
    network = built(name, support[0]).eval()

    @torch.no_grad()
    def scored(queries, dtype):
        weights, tape = {k: own[None].to(dtype) for k, own in network.named_parameters()}, Tape()
        with without_running_statistics(norm_layers(network)):
            for clips, mode in (support, tape.recording()), (queries, tape.replaying()):
                with mode:
                    if name == "few-shot":
                        steps = network.forward_tasks(
                            weights, network.prepare_tasks(clips.to(dtype))
                        )
                    else:
                        steps = over_tasks(network, weights, clips.to(dtype))
        return steps

    alone = torch.cat([scored(own, torch.float64) for own in queries.split(1, 1)], 1)
    assert error(scored(queries, torch.float32), alone) < 1e-4


@pytest.mark.parametrize("bidirectional", [False, True])
def test_the_gru_follows_its_first_state_and_gives_its_last(bidirectional, launched):
    gru = nn.GRU(7, 70, 2, bidirectional=bidirectional)
    inputs = torch.randn(9, 6, 7), torch.randn(2 + 2 * bidirectional, 6, 70)

    def derivatives(gru, dtype):
        own = [value.to(dtype).requires_grad_() for value in inputs]
        output = flat(gru(*own))
        return output, flat(torch.autograd.grad(output.exp().sum(), [*own, *gru.parameters()]))

    expected = derivatives(copy.deepcopy(gru).double(), torch.float64)
    with SharedOperations():
        assert max(map(error, derivatives(gru, torch.float32), expected)) < 1e-5
    assert "gru_kernels.backward" in launched


def test_hooks_still_see_their_layers():
    network, features, seen = NETWORKS["max"](), torch.randn(2, 23, 37), []
    for layer in network.layers[0][0], network.layers[3][1]:
        layer.register_forward_hook(lambda _, __, output: seen.append(output))
    network(features)
    with fusing_sequences(network, features):
        network(features)
    assert len(seen) == 4
    assert max(map(error, seen[2:], seen[:2])) < 1e-5


def test_an_input_that_needs_a_gradient_gets_it_and_vmap_works():
    network, features = NETWORKS["mean"]().eval(), torch.randn(2, 23, 37, requires_grad=True)

    def derivatives():
        (slope,) = torch.autograd.grad(network(features).square().sum(), features)
        return slope, torch.vmap(network)(features[:, None])

    expected = derivatives()
    with fusing_sequences(network, features):
        assert max(map(error, derivatives(), expected)) < 1e-5


def test_a_batch_norm_of_the_wrong_width_is_refused():
    network = nn.Sequential(nn.Conv2d(2, 9, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU()).eval()
    maps = torch.ones(1, 2, 8, 8)
    with fusing_sequences(network, maps), pytest.raises(RuntimeError, match="4 channels"):
        network(maps)


def test_threads_change_no_result_and_keep_their_number():
    features, before, found = torch.randn(5, 23, 37), torch.get_num_threads(), []
    network = built("gated", features)
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            torch.manual_seed(1)
            found.append(results(copy.deepcopy(network), features, Tape().recording()))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert max(map(error, *found)) < 1e-5


@pytest.mark.parametrize("rate", [1 / 256, 0.5, 0.9])
def test_masks_keep_their_share_at_every_byte_and_independently(rate, launched):
    dropout = TapedDropout(rate)
    masks = torch.cat([dropout.draw((50_001, 16), torch.device("cpu")) for _ in range(2)], 1)
    assert launched == {"mask_kernels.draw"}
    assert masks.unique().tolist() == [0, 1]
    assert (masks.float().mean(0) - 1 / dropout.scale).abs().max() < 4 * (rate / 50_000) ** 0.5
    assert (masks.float().T.corrcoef() - torch.eye(32)).abs().max() < 0.025
