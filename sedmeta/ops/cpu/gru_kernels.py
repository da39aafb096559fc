"""All steps of a GRU layer, for a few clips at a time. The second direction runs backwards.

Sequences are `(steps, clips, directions, ...)`, and single states `(directions, clips, width)`.
`before` and `of_hidden`, whose product is a weight's gradient, have their directions first.
"""

from typing import Any

from sedmeta.ops.cpu.lanes import inlined, lanes_left, load, prefetch, share, sigmoid, store
from sedmeta.ops.cpu.launch import LANES, Form
from sedmeta.ops.cpu.products import ROWS, multiply


@inlined
def _own_clips(item: int, clips: int) -> Any:
    """The direction, first clip and number of clips of one item of work."""
    blocks = (clips + ROWS - 1) // ROWS
    first = item % blocks * ROWS
    return item // blocks, first, min(ROWS, clips - first)


@inlined
def forward(
    part: Any, form: Form, from_input: Any, state: Any, transposed: Any, bias: Any, gates: Any,
    new: Any, before: Any, after: Any, steps: int, clips: int, directions: int, width: int,
) -> None:  # fmt: skip
    """`state` moves from the first to the last. `gates` become the reset gate, the update gate and
    the state's term in the `new` state.
    """
    triple = 3 * width
    for item in share(part, directions * ((clips + ROWS - 1) // ROWS)):
        direction, first, count = _own_clips(item, clips)
        own, weight = (direction * clips + first) * width, direction * width * triple
        for turn in range(steps):
            step = (steps - 1 - turn if direction else turn) * clips + first
            top, apart = step * directions + direction, direction * steps * clips + step
            for clip in range(count):
                for unit in range(0, triple, LANES):
                    at = (top + clip * directions) * triple + unit
                    left = lanes_left(form, triple - unit)
                    prefetch(from_input, at)
                    store(gates, at, left, load(bias, direction * triple + unit, left))
            target = gates, top * triple, directions * triple
            factors = (state, own, width, 1), (transposed, weight, triple)
            multiply(form, True, target, *factors, count, width, triple)
            for clip in range(count):
                row = top + clip * directions
                for unit in range(0, 2 * width, LANES):
                    at, left = row * triple + unit, lanes_left(form, 2 * width - unit)
                    store(
                        gates, at, left, sigmoid(load(gates, at, left) + load(from_input, at, left))
                    )
                for unit in range(0, width, LANES):
                    at, left = row * triple + unit, lanes_left(form, width - unit)
                    term = load(gates, at, left) * load(gates, at + 2 * width, left)
                    candidate = 2 * sigmoid(2 * (load(from_input, at + 2 * width, left) + term)) - 1
                    old = load(state, own + clip * width + unit, left)
                    value = candidate + load(gates, at + width, left) * (old - candidate)
                    store(new, row * width + unit, left, candidate)
                    store(before, (apart + clip) * width + unit, left, old)
                    store(after, row * width + unit, left, value)
                    store(state, own + clip * width + unit, left, value)


@inlined
def backward(
    part: Any, form: Form, above: Any, weight: Any, gates: Any, new: Any, before: Any,
    of_state: Any, of_input: Any, of_hidden: Any,
    steps: int, clips: int, directions: int, width: int,
) -> None:  # fmt: skip
    """The gradients of the input's terms, of the state's terms, and of the first state."""
    triple = 3 * width
    for item in share(part, directions * ((clips + ROWS - 1) // ROWS)):
        direction, first, count = _own_clips(item, clips)
        own = (direction * clips + first) * width
        for turn in range(steps):
            step = (turn if direction else steps - 1 - turn) * clips + first
            top, apart = step * directions + direction, direction * steps * clips + step
            for clip in range(count):
                row = top + clip * directions
                for unit in range(0, width, LANES):
                    at, single = row * triple + unit, row * width + unit
                    left = lanes_left(form, width - unit)
                    reset, update = load(gates, at, left), load(gates, at + width, left)
                    slope = load(above, single, left) + load(
                        of_state, own + clip * width + unit, left
                    )
                    candidate = load(new, single, left)
                    of_new = slope * (1 - update) * (1 - candidate * candidate)
                    of_reset = of_new * load(gates, at + 2 * width, left) * reset * (1 - reset)
                    of_update = (
                        slope
                        * (load(before, (apart + clip) * width + unit, left) - candidate)
                        * update
                        * (1 - update)
                    )
                    store(of_input, at, left, of_reset)
                    store(of_input, at + width, left, of_update)
                    store(of_input, at + 2 * width, left, of_new)
                    at = (apart + clip) * triple + unit
                    store(of_hidden, at, left, of_reset)
                    store(of_hidden, at + width, left, of_update)
                    store(of_hidden, at + 2 * width, left, of_new * reset)
                    store(of_state, own + clip * width + unit, left, slope * update)
            source = of_hidden, apart * triple, triple, 1
            matrix = weight, direction * triple * width, width
            multiply(form, True, (of_state, own, width), source, matrix, count, triple, width)
