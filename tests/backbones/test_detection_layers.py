import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from sedmeta.backbones import conv_stack
from sedmeta.backbones.conformer import ConvolutionModule, RelativeAttention, sinusoids
from sedmeta.backbones.conv_stack import ConvStack
from sedmeta.backbones.dropout import TapedDropout
from sedmeta.backbones.dynamic_conv import FrequencyDynamicConv
from sedmeta.backbones.modes import norm_layers
from sedmeta.ops.operations import SharedOperations
from sedmeta.ops.tape import Tape
from sedmeta.ops.task_axis import without_running_statistics
from tests.reference.mean_teacher import PlainConvs


@given(st.integers(1, 3), st.booleans(), st.booleans(), st.integers(1, 5), st.integers(1, 5))
def test_the_fast_gru_equals_pytorchs_to_second_order(
    layers, batch_first, bidirectional, first, second
):
    gru = nn.GRU(3, 4, layers, batch_first=batch_first, bidirectional=bidirectional).double()
    sequence = torch.randn(first, second, 3, dtype=torch.float64, requires_grad=True)
    initial = torch.randn_like(gru(sequence)[1]).requires_grad_()

    def with_gradients(outputs):
        loss = outputs[0].sin().sum() + outputs[1].square().sum()
        inputs = [sequence, initial, *gru.parameters()]
        first_order = torch.autograd.grad(loss, inputs, retain_graph=True)
        again = torch.autograd.grad(loss, inputs, create_graph=True)
        length = sum(gradient.square().sum() for gradient in again)
        return outputs, first_order, again, torch.autograd.grad(length, inputs)

    with SharedOperations():
        fast = gru(sequence, initial)
    torch.testing.assert_close(with_gradients(fast), with_gradients(gru(sequence, initial)))


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("mode", ["training", "evaluation", "episode"])
def test_the_convolutions_equal_stock_layers(gated, mode, monkeypatch):
    monkeypatch.setattr(conv_stack, "_VALUES_IN_CACHE", 600)
    stack = ConvStack((4, 6), ((2, 2), (1, 3)), gated, dropout=0).double()
    plain = PlainConvs(stack).train(mode != "evaluation")
    if mode == "episode":
        with without_running_statistics(norm_layers(stack)):
            stack = copy.deepcopy(stack)
    features = torch.randn(3, 13, 21, dtype=torch.float64)
    torch.testing.assert_close(stack.train(mode == "training")(features), plain(features))


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_keeps_the_mean_and_replays_its_masks(rate):
    dropout, tape, ones = TapedDropout(rate), Tape(), torch.ones(8, 12_501)
    with tape.recording():
        dropped = dropout(ones)
    with tape.replaying():
        assert torch.equal(dropout(ones), dropped)
    assert not torch.equal(dropout(ones), dropped)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.01)
    assert float((dropped == 0).float().mean()) == pytest.approx(rate, abs=0.01)


def test_relative_attention_equals_its_definition():
    layer, steps = RelativeAttention(8, 1, 0).double(), torch.randn(1, 5, 8, dtype=torch.float64)
    nn.init.normal_(layer.distance_bias)
    query, key, value = layer.project(layer.norm(steps[0])).chunk(3, -1)
    positions = torch.arange(5.0, dtype=torch.float64)
    distances = layer.distance(torch.stack([sinusoids(positions - i, 8) for i in range(5)]))
    scores = query @ key.T + ((query + layer.distance_bias[0])[:, None] * distances).sum(-1)
    torch.testing.assert_close(layer(steps)[0], layer.out((scores / 8**0.5).softmax(-1) @ value))


def test_shifted_products_equal_the_depthwise_convolution():
    layer, steps = ConvolutionModule(6, 7, 0).double(), torch.randn(2, 9, 6, dtype=torch.float64)
    torch.testing.assert_close(layer._along_time(steps), layer.depthwise(steps.mT).mT)


def test_a_dynamic_convolution_blends_its_kernels_band_by_band():
    layer, maps = (
        FrequencyDynamicConv(3, 2, 4).double(),
        torch.randn(2, 3, 5, 6, dtype=torch.float64),
    )
    layer.choose.weight.data *= 100
    summary = nn.functional.silu(layer.norm(layer.squeeze(maps.mean(2, keepdim=True))))
    blend = (layer.choose(summary) / 31).softmax(1)[1, :, 0, 4]
    kernel, bias = (
        torch.tensordot(blend, p.unflatten(0, (4, 2)), 1) for p in layer.bases.parameters()
    )
    torch.testing.assert_close(
        layer(maps)[1, :, :, 4], nn.functional.conv2d(maps[1], kernel, bias, padding=1)[:, :, 4]
    )
