"""Recurrent layers where the cost is the number of small operations.

A GRU's two directions advance together, and all that does not depend on the order of the steps is
done outside the loops. A gradient that will be differentiated again comes from plain operations.
PyTorch's other layers are quick as they are.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta.ops.cpu.gru import FusedLayer
from sedmeta.ops.cpu.launch import kernels_take
from sedmeta.ops.cpu.pointwise import pointwise
from sedmeta.ops.precision import call_in_full_precision, full_precision
from sedmeta.ops.second_order import differentiable_gradients
from sedmeta.ops.unrolled import CELLS

WIDEST_FUSED_GRU = 128  # whose weights a GPU's registers hold


def _advance(
    from_input: Tensor, states: Tensor, weight: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    """Fill `states[1:]`. Returns each step's reset, update and hidden part, and its candidate."""
    width = states.shape[-1]
    gates = bias[:, None].expand_as(from_input).clone(memory_format=torch.contiguous_format)
    gates[..., : 2 * width] += from_input[..., : 2 * width]
    new = from_input[..., 2 * width :].clone(memory_format=torch.contiguous_format)
    transposed = weight.mT.contiguous()
    columns = gates, gates[..., : 2 * width], *gates.chunk(3, -1), new, states[:-1], states[1:]
    for own, both, reset, update, from_hidden, candidate, before, after in zip(
        *columns, strict=True
    ):
        own.baddbmm_(before, transposed)
        both.sigmoid_()
        torch.lerp(candidate.addcmul_(reset, from_hidden).tanh_(), before, update, out=after)
    return gates, new


def _retreat(slopes: Tensor, update: Tensor, from_above: Tensor, weight: Tensor) -> Tensor:
    """The gradient of every state, the first too. `slopes` becomes that of the gates."""
    of_states = torch.cat([torch.zeros_like(from_above[:1]), from_above])
    before, after = of_states[:-1], of_states[1:]
    columns = slopes, slopes.flatten(-2), update, before, after, after[..., None, :]
    for slope, flat, kept, earlier, later, spread in reversed(list(zip(*columns, strict=True))):
        slope.mul_(spread)
        earlier.addcmul_(later, kept).baddbmm_(flat, weight)
    return of_states


class Loops(NamedTuple):
    """A GRU's two loops over time, on tensors `(steps, directions, batch, ...)`."""

    advance: Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
    retreat: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


_PLAIN_LOOPS = Loops(_advance, _retreat)


def _plain_recurrence(from_input: Tensor, state: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    states, transposed, bias = [], weight.mT, bias[:, None]
    for step in from_input:
        (state,) = CELLS[torch.gru](step, torch.baddbmm(bias, state, transposed), (state,))
        states.append(state)
    return torch.stack(states)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, from_input: Tensor, initial: Tensor, weight: Tensor, bias: Tensor, loops: Loops
    ) -> Tensor:
        """`(steps, directions, batch, 3 * width)` to states `(steps, directions, batch, width)`."""
        states, ctx.loops = initial.new_empty(len(from_input) + 1, *initial.shape), loops
        states[0] = initial
        gates, new = loops.advance(from_input, states, weight, bias)
        ctx.save_for_backward(gates, new, states, from_input, initial, weight, bias)
        return states[1:].clone()

    @staticmethod
    def backward(ctx: Any, from_above: Tensor) -> tuple[Tensor | None, ...]:
        gates, new, states, *inputs = ctx.saved_tensors
        if torch.is_grad_enabled():
            return *differentiable_gradients(_plain_recurrence, inputs, from_above), None
        reset, update, from_hidden = gates.chunk(3, -1)
        through_new = (1 - update) * (1 - new * new)
        through_hidden = through_new * reset
        # A state's slope with respect to each gate's input, to be scaled by the state's gradient.
        slopes = [
            through_hidden * from_hidden * (1 - reset),
            (states[:-1] - new) * update * (1 - update),
        ]
        of_gates = torch.stack([*slopes, through_hidden], -2)
        of_states = ctx.loops.retreat(of_gates, update, from_above, inputs[2])
        of_input = torch.cat([of_gates[..., :2, :].flatten(-2), of_states[1:] * through_new], -1)
        by_direction = [
            x.transpose(0, 1).flatten(1, 2) for x in (of_gates.flatten(-2), states[:-1])
        ]
        of_weight, of_bias = by_direction[0].mT @ by_direction[1], by_direction[0].sum(1)
        return of_input, of_states[0], of_weight, of_bias, None


def _layer(
    recur: Callable[..., Tensor], projected: Tensor, first: Tensor, *of_state: Tensor
) -> Tensor:
    """`(steps, batch, directions * 3 * width)` to `(steps, batch, directions * width)`."""

    def in_step_order(steps: Sequence[Tensor]) -> list[Tensor]:
        return [part.flip(0) if direction else part for direction, part in enumerate(steps)]

    from_input = torch.stack(in_step_order(projected.chunk(len(first), -1)), 1).to(first.dtype)
    return torch.cat(in_step_order(recur(from_input, first, *of_state).unbind(1)), -1)


def fast_gru(
    sequence: Tensor,
    initial: Tensor,
    weights: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
    batch_first: bool,
    loops: Loops = _PLAIN_LOOPS,
) -> tuple[Tensor, Tensor]:
    """The arguments and results of `torch.gru`, for layers with biases."""
    directions, finals = 1 + bidirectional, []
    sequence = sequence.transpose(0, 1) if batch_first else sequence

    for layer in range(layers):
        own = weights[4 * directions * layer : 4 * directions * (layer + 1)]
        sequence = F.dropout(sequence, dropout, training and layer > 0)
        of_input = torch.cat(list(own[0::4])), torch.cat(list(own[2::4]))
        first = initial[directions * layer : directions * (layer + 1)].to(own[1].dtype)
        of_state = first, torch.stack(list(own[1::4])), torch.stack(list(own[3::4]))
        if kernels_take(sequence) and first.dtype == torch.float32:
            projected = pointwise(sequence[None], *of_input)[0]
            run = partial(FusedLayer.apply, partial(_layer, _plain_recurrence))
        else:
            projected = F.linear(sequence, *of_input)
            run = partial(_layer, lambda *inputs: _Recurrence.apply(*inputs, loops))
        with full_precision(sequence.device):
            sequence = run(projected, *of_state)
        finals += [own[side - 1] for side, own in enumerate(sequence.chunk(directions, -1))]
    return sequence.transpose(0, 1) if batch_first else sequence, torch.stack(finals)


def is_plain_gru(kernel: Callable, arguments: tuple) -> bool:
    """Whether `fast_gru` can take this call: a GRU that has biases, and is not packed."""
    return kernel is torch.gru and arguments[3] is True


def recur_on_cpu(kernel: Callable, arguments: tuple) -> tuple[Tensor, ...]:
    """`kernel(*arguments)` for any recurrent kernel, differentiable twice."""
    if is_plain_gru(kernel, arguments):
        return fast_gru(*arguments)
    return call_in_full_precision(kernel, arguments)
