"""A GRU layer as two kernels, and the large products around them."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

import torch
from torch import Tensor

from sedmeta.ops.cpu.launch import Form, launch
from sedmeta.ops.cpu.pointwise import pointwise_gradients
from sedmeta.ops.second_order import differentiable_gradients


class FusedLayer(torch.autograd.Function):
    """`(steps, clips, directions * 3 * width)` to states `(steps, clips, directions * width)`.

    `plain` does the same, for a gradient that is differentiated again.
    """

    @staticmethod
    def forward(ctx: Any, plain: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """From the input's terms, the first state, and the state's weights and biases."""
        from_input, initial, weight, bias = inputs
        ctx.plain, (directions, clips, width) = plain, initial.shape
        ctx.sizes = len(from_input), clips, directions, width
        gates, new, before, after = (
            torch.empty(len(from_input), clips, directions * width * count)
            for count in (3, 1, 1, 1)
        )
        state = initial.clone(memory_format=torch.contiguous_format)
        arrays = from_input.contiguous(), state, weight.mT.contiguous(), bias.contiguous()
        ctx.form = Form.of(width)
        launch("gru_kernels.forward", ctx.form, *arrays, gates, new, before, after, *ctx.sizes)
        ctx.save_for_backward(gates, new, before, *inputs)
        return after

    @staticmethod
    def backward(ctx: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        """Of each of those."""
        gates, new, before, *inputs = ctx.saved_tensors
        if torch.is_grad_enabled():
            return None, *differentiable_gradients(ctx.plain, inputs, above)
        from_input, initial, weight, _ = inputs
        of_state, of_hidden = torch.zeros(initial.shape), torch.empty_like(gates)
        of_input = from_input.new_empty(gates.shape)
        arrays = above.contiguous(), weight.contiguous(), gates, new, before
        launch("gru_kernels.backward", ctx.form, *arrays, of_state, of_input, of_hidden, *ctx.sizes)
        sides = (own.view(len(weight), 1, *gates.shape[:2], -1) for own in (of_hidden, before))
        _, of_weights, of_biases = zip(
            *map(pointwise_gradients, *sides, weight, repeat((False, True, True))), strict=True
        )
        return None, of_input, of_state, torch.stack(of_weights), torch.stack(of_biases)
