"""A GRU's loops over time as Triton kernels. cuDNN launches several kernels for every step.

One program takes one clip in one direction through all its steps, with the weights in registers.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from sedmeta.ops.recurrence import Loops


@triton.jit
def _three_matrices(start, rows, columns, inside, WIDTH: tl.constexpr):  # type: ignore[no-untyped-def]
    """Those of the reset, update and new gates, which lie one after another."""
    places, mask = start + rows[:, None] + columns[None, :], inside[:, None] & inside[None, :]
    first, second = tl.load(places, mask, 0.0), tl.load(places + WIDTH * WIDTH, mask, 0.0)
    return first, second, tl.load(places + 2 * WIDTH * WIDTH, mask, 0.0)


@triton.jit
def _load_three(places, inside, WIDTH: tl.constexpr):  # type: ignore[no-untyped-def]
    first, second = tl.load(places, inside, 0.0), tl.load(places + WIDTH, inside, 0.0)
    return first, second, tl.load(places + 2 * WIDTH, inside, 0.0)


@triton.jit
def _advance_kernel(  # type: ignore[no-untyped-def]
    from_input, transposed, bias, gates, new, states, steps, batch,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    own, sequences, unit = tl.program_id(0).to(tl.int64), tl.num_programs(0), tl.arange(0, BLOCK)
    inside, first = unit < WIDTH, own // batch * 3 * WIDTH
    weights = _three_matrices(transposed + first * WIDTH, unit * WIDTH, unit, inside, WIDTH)
    biases = _load_three(bias + first + unit, inside, WIDTH)
    state = tl.load(states + own * WIDTH + unit, inside, 0.0)
    for step in range(steps):
        row, held = (step * sequences + own) * WIDTH, state[:, None]
        heard = _load_three(from_input + 3 * row + unit, inside, WIDTH)
        reset = tl.sigmoid(heard[0] + tl.sum(held * weights[0], 0) + biases[0])
        update = tl.sigmoid(heard[1] + tl.sum(held * weights[1], 0) + biases[1])
        from_hidden = tl.sum(held * weights[2], 0) + biases[2]
        candidate = 2 * tl.sigmoid(2 * (heard[2] + reset * from_hidden)) - 1
        state = candidate + update * (state - candidate)
        tl.store(gates + 3 * row + unit, reset, inside)
        tl.store(gates + 3 * row + WIDTH + unit, update, inside)
        tl.store(gates + 3 * row + 2 * WIDTH + unit, from_hidden, inside)
        tl.store(new + row + unit, candidate, inside)
        tl.store(states + row + sequences * WIDTH + unit, state, inside)


@triton.jit
def _retreat_kernel(  # type: ignore[no-untyped-def]
    slopes, update, from_above, weight, of_states, steps, batch,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    own, sequences, unit = tl.program_id(0).to(tl.int64), tl.num_programs(0), tl.arange(0, BLOCK)
    inside, first = unit < WIDTH, own // batch * 3 * WIDTH
    weights = _three_matrices(weight + first * WIDTH, unit * WIDTH, unit, inside, WIDTH)
    carried = tl.zeros((BLOCK,), tl.float32)
    for back in range(steps):
        row = ((steps - 1 - back) * sequences + own) * WIDTH
        carried += tl.load(from_above + row + unit, inside, 0.0)
        kept = carried * tl.load(update + row + unit, inside, 0.0)
        tl.store(of_states + row + sequences * WIDTH + unit, carried, inside)
        slope = _load_three(slopes + 3 * row + unit, inside, WIDTH)
        through = slope[0][:, None] * weights[0] + slope[1][:, None] * weights[1]
        carried = kept + tl.sum((through + slope[2][:, None] * weights[2]) * carried[:, None], 0)
    tl.store(of_states + own * WIDTH + unit, carried, inside)


def _launch(kernel: Any, *tensors: Tensor) -> None:
    steps, directions, batch, width = tensors[-1][1:].shape
    block = max(32, triton.next_power_of_2(width))
    arguments = *(own.contiguous() for own in tensors), steps, batch, width, block
    kernel[(directions * batch,)](*arguments, num_warps=block // 16, enable_fp_fusion=True)


def _advance(
    from_input: Tensor, states: Tensor, weight: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    gates, new = from_input.new_empty(from_input.shape), torch.empty_like(states[1:])
    transposed = weight.unflatten(1, (3, -1)).mT
    _launch(_advance_kernel, from_input, transposed, bias, gates, new, states)
    return gates, new


def _retreat(slopes: Tensor, update: Tensor, from_above: Tensor, weight: Tensor) -> Tensor:
    of_states = from_above.new_empty(len(from_above) + 1, *from_above.shape[1:])
    _launch(_retreat_kernel, slopes, update, from_above, weight, of_states)
    slopes.mul_(of_states[1:, ..., None, :])
    return of_states


TRITON_LOOPS = Loops(_advance, _retreat)
