"""All steps of a GRU layer, for a few clips at a time. The second direction runs backwards.

Sequences are `(steps, clips, directions, ...)`, and single states `(directions, clips, width)`.
`before` and `of_hidden`, whose product is a weight's gradient, have their directions first.
"""

from typing import Any

from sedmeta.ops.cpu.lanes import (
    LANES,
    add_to,
    inlined,
    load,
    load_one,
    prefetch,
    share,
    sigmoid,
    spread,
    store,
)
from sedmeta.ops.cpu.launch import Form

_CLIPS = 4  # times four vectors of columns, which fills half of the registers


@inlined
def _plus(sums: Any, row: Any, factor: Any) -> Any:
    first, second = sums[0] + row[0] * factor, sums[1] + row[1] * factor
    return first, second, sums[2] + row[2] * factor, sums[3] + row[3] * factor


@inlined
def _add_product(target: Any, source: Any, weight: Any, clips: int, depth: int, width: int) -> None:
    """Add `(clips, depth)` by `(depth, width)` to `(clips, width)`.

    Each is an array, the index at which it starts, and the distance between its rows.
    """
    (values, start, stride), last = source, clips - 1
    second, third = start + min(1, last) * stride, start + min(2, last) * stride
    for column in range(0, width, 4 * LANES):
        left = width - column
        a = b = c = d = spread(0), spread(0), spread(0), spread(0)
        for inner in range(depth):
            at = weight[1] + inner * weight[2] + column
            row = (
                load(weight[0], at, left),
                load(weight[0], at + LANES, left - LANES),
                load(weight[0], at + 2 * LANES, left - 2 * LANES),
                load(weight[0], at + 3 * LANES, left - 3 * LANES),
            )
            a = _plus(a, row, load_one(values, start + inner))
            b = _plus(b, row, load_one(values, second + inner))
            c = _plus(c, row, load_one(values, third + inner))
            d = _plus(d, row, load_one(values, start + last * stride + inner))
        for index, lanes in enumerate(a + b + c + d):
            clip, offset = index // 4, index % 4 * LANES
            if clip < clips:
                add_to(
                    target[0], target[1] + clip * target[2] + column + offset, left - offset, lanes
                )


@inlined
def _own_clips(item: int, clips: int) -> Any:
    """The direction, first clip and number of clips of one item of work."""
    blocks = (clips + _CLIPS - 1) // _CLIPS
    first = item % blocks * _CLIPS
    return item // blocks, first, min(_CLIPS, clips - first)


@inlined
def forward(
    part: Any, _: Form, from_input: Any, state: Any, transposed: Any, bias: Any, gates: Any,
    new: Any, before: Any, after: Any, steps: int, clips: int, directions: int, width: int,
) -> None:  # fmt: skip
    """`state` moves from the first to the last. `gates` become the reset gate, the update gate and
    the state's term in the `new` state.
    """
    triple = 3 * width
    for item in share(part, directions * ((clips + _CLIPS - 1) // _CLIPS)):
        direction, first, count = _own_clips(item, clips)
        own, weight = (direction * clips + first) * width, direction * width * triple
        for turn in range(steps):
            step = (steps - 1 - turn if direction else turn) * clips + first
            top, apart = step * directions + direction, direction * steps * clips + step
            for clip in range(count):
                for unit in range(0, triple, LANES):
                    at = (top + clip * directions) * triple + unit
                    prefetch(from_input, at)
                    store(
                        gates,
                        at,
                        triple - unit,
                        load(bias, direction * triple + unit, triple - unit),
                    )
            target = gates, top * triple, directions * triple
            _add_product(
                target, (state, own, width), (transposed, weight, triple), count, width, triple
            )
            for clip in range(count):
                row = top + clip * directions
                for unit in range(0, 2 * width, LANES):
                    at, left = row * triple + unit, 2 * width - unit
                    store(
                        gates, at, left, sigmoid(load(gates, at, left) + load(from_input, at, left))
                    )
                for unit in range(0, width, LANES):
                    at, left = row * triple + unit, width - unit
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
    part: Any, _: Form, above: Any, weight: Any, gates: Any, new: Any, before: Any, of_state: Any,
    of_input: Any, of_hidden: Any, steps: int, clips: int, directions: int, width: int,
) -> None:  # fmt: skip
    """The gradients of the input's terms, of the state's terms, and of the first state."""
    triple = 3 * width
    for item in share(part, directions * ((clips + _CLIPS - 1) // _CLIPS)):
        direction, first, count = _own_clips(item, clips)
        own = (direction * clips + first) * width
        for turn in range(steps):
            step = (turn if direction else steps - 1 - turn) * clips + first
            top, apart = step * directions + direction, direction * steps * clips + step
            for clip in range(count):
                row = top + clip * directions
                for unit in range(0, width, LANES):
                    at, single, left = row * triple + unit, row * width + unit, width - unit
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
            source, matrix = (
                (of_hidden, apart * triple, triple),
                (weight, direction * triple * width, width),
            )
            _add_product((of_state, own, width), source, matrix, count, triple, width)
