"""Without a GPU, the kernels run in Triton's interpreter."""

import copy

import pytest
import torch
from torch import nn

from sedmeta.ops.devices import exact_float32
from sedmeta.ops.operations import Kernels, SharedOperations


def with_gradients(gru, sequence, initial):
    inputs = [sequence.requires_grad_(), initial.requires_grad_()]
    states, last = gru(*inputs)
    loss = states.sin().sum() + last.square().sum()
    return states, last, *torch.autograd.grad(loss, [*inputs, *gru.parameters()])


@pytest.mark.gpu(triton=True)
def test_the_triton_gru_equals_float64(monkeypatch):
    from sedmeta.ops import fused_recurrence

    launches, launch = [], fused_recurrence._launch
    monkeypatch.setattr(fused_recurrence, "_launch", lambda *own: launches.append(launch(*own)))
    for width, layers, directions, steps in [(5, 2, 2, 4), (128, 1, 2, 3), (64, 1, 1, 1)]:
        gru = nn.GRU(3, width, layers, batch_first=True, bidirectional=directions == 2)
        inputs = torch.randn(2, steps, 3), torch.randn(layers * directions, 2, width)
        exact = with_gradients(copy.deepcopy(gru).double(), *(own.double() for own in inputs))
        with SharedOperations(kernels=Kernels(triton=True)), exact_float32():
            fused = with_gradients(gru.cuda(), *(own.cuda() for own in inputs))
        for own, expected in zip(fused, exact, strict=True):
            assert (own.cpu() - expected).norm() <= 1e-5 * expected.norm()
    assert len(launches) == 8


@pytest.mark.parametrize("name", ["_advance_kernel", "_retreat_kernel"])
def test_the_kernels_compile_for_an_h100(name, tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from sedmeta.ops import fused_recurrence

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = getattr(fused_recurrence, name)
    types = ["*fp32"] * (len(kernel.arg_names) - 4) + ["i32"] * 2 + ["constexpr"] * 2
    signature = dict(zip(kernel.arg_names, types, strict=True))
    source = triton.compiler.ASTSource(kernel, signature, {"WIDTH": 24, "BLOCK": 32})
    assert triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": 2}).asm["cubin"]
