"""The CPU's fused kernels, against stock layers in float64."""

import copy

import pytest
import torch
from torch import nn

from sedmeta.backbones import FewShotCRNN
from sedmeta.backbones.dropout import TapedDropout
from sedmeta.backbones.modes import norm_layers
from sedmeta.ops.cpu import launch
from sedmeta.ops.cpu.convolution import conv2d
from sedmeta.ops.operations import SharedOperations
from sedmeta.ops.tape import Tape
from sedmeta.ops.task_axis import over_tasks, without_running_statistics
from tests.ops.cpu.networks import NETWORKS, built, error, flat, results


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
    assert max(map(error, found, expected, strict=True)) < 2e-4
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
        errors.append(torch.tensor(list(map(error, found, expected, strict=True))))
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

    assert (
        max(map(error, derivatives(torch.float32), derivatives(torch.float64), strict=True)) < 1e-3
    )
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


@pytest.mark.parametrize(("bidirectional", "width"), [(False, 70), (True, 70), (True, 32)])
def test_the_gru_follows_its_first_state_and_gives_its_last(bidirectional, width, launched):
    gru = nn.GRU(7, width, 2, bidirectional=bidirectional)
    inputs = torch.randn(9, 6, 7), torch.randn(2 + 2 * bidirectional, 6, width)

    def derivatives(gru, dtype):
        own = [value.to(dtype).requires_grad_() for value in inputs]
        output = flat(gru(*own))
        return output, flat(torch.autograd.grad(output.exp().sum(), [*own, *gru.parameters()]))

    expected = derivatives(copy.deepcopy(gru).double(), torch.float64)
    with SharedOperations():
        assert max(map(error, derivatives(gru, torch.float32), expected, strict=True)) < 1e-5
    assert "gru_kernels.backward" in launched


@pytest.mark.parametrize(
    ("clips", "height", "width", "groups", "vectors", "threads"),
    [(3, 17, 30, 1, (1, 4), 1), (5, 2, 47, 3, (2, 1), 2), (51, 4, 3, 2, (5, 3), 3)],
)
def test_a_convolution_by_tiles_matches_float64_to_second_order(
    clips, height, width, groups, vectors, threads, launched, set_threads
):
    inputs, outputs = (count * launch.LANES for count in vectors)
    shapes = (clips, groups * inputs, height, width), (groups * outputs, inputs, 3, 3)
    arguments = [torch.randn(shape) for shape in (*shapes, groups * outputs)]

    def derivatives(convolve, dtype):
        own = [value.to(dtype).requires_grad_() for value in arguments]
        found = last = [convolve(*own, padding=1, groups=groups)]
        for _ in range(2):
            last = torch.autograd.grad(flat(last).square().sum(), own, create_graph=True)
            found = [*found, *last]
        return found

    set_threads(threads)
    expected = derivatives(torch.conv2d, torch.float64)
    assert max(map(error, derivatives(conv2d, torch.float32), expected, strict=True)) < 2e-5
    assert launched == {"tile_kernels.convolve", "tile_kernels.correlate"}


@pytest.mark.parametrize(
    ("options", "is_tiled"),
    [
        ({}, True),
        ({"padding": "same", "bias": False}, True),
        ({"padding": (1, 0)}, False),
        ({"padding_mode": "circular"}, False),
        ({"stride": (1, 2)}, False),
        ({"dilation": 2}, False),
        ({"kernel_size": (3, 1)}, False),
        ({"groups": 16}, False),
        ({"out_channels": 17}, False),
    ],
)
def test_a_lone_convolution_is_tiled_only_where_that_is_the_same(options, is_tiled, launched):
    conv = nn.Conv2d(16, **{"out_channels": 16, "kernel_size": 3, "padding": 1} | options)
    maps = torch.randn(4, 16, 15, 14)
    with SharedOperations():
        found = conv(maps)
        with pytest.raises(RuntimeError, match="channels"):
            conv(maps.repeat(1, 2, 1, 1))
    assert error(found, conv(maps)) < 1e-5
    assert bool(launched) == is_tiled


@pytest.mark.parametrize("rate", [1 / 256, 0.5, 0.9])
def test_masks_keep_their_share_at_every_byte_and_independently(rate, launched):
    dropout = TapedDropout(rate)
    masks = torch.cat([dropout.draw((50_001, 16), torch.device("cpu")) for _ in range(2)], 1)
    assert launched == {"mask_kernels.draw"}
    assert masks.unique().tolist() == [0, 1]
    assert (masks.float().mean(0) - 1 / dropout.scale).abs().max() < 4 * (rate / 50_000) ** 0.5
    assert (masks.float().T.corrcoef() - torch.eye(32)).abs().max() < 0.025
