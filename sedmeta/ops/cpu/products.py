"""Products of matrices that lie in the cache, for use within a kernel."""

from typing import Any

from sedmeta.ops.cpu.lanes import inlined, lanes_left, load, load_one, plus_three, spread, store
from sedmeta.ops.cpu.launch import LANES, Form

ROWS = 4  # by three vectors of sums, which with the factors fill AVX2's sixteen registers


@inlined
def _put(form: Form, adds: bool, array: Any, at: int, vectors: int, left: int, sums: Any) -> None:
    for vector in range(vectors):
        lanes = sums[0] if vector == 0 else sums[1] if vector == 1 else sums[2]
        place, count = at + vector * LANES, lanes_left(form, left - vector * LANES)
        store(array, place, count, lanes + load(array, place, count) if adds else lanes)


@inlined
def _panel(
    form: Form, adds: bool, target: Any, first: Any, second: Any, sizes: Any, column: int,
    vectors: int,
) -> None:  # fmt: skip
    """So many `vectors` of the product's columns. The compiler drops the sums of any others."""
    (values, start, stride, step), (rows, depth, width) = first, sizes
    left = width - column
    for row in range(0, rows, ROWS):
        top, last = start + row * stride, rows - row - 1
        below = min(1, last) * stride, min(2, last) * stride, min(3, last) * stride
        a = b = c = d = spread(0), spread(0), spread(0)
        for inner in range(depth):
            at, own = second[1] + inner * second[2] + column, top + inner * step
            three = (
                load(second[0], at, lanes_left(form, left)),
                load(second[0], at + LANES, lanes_left(form, left - LANES)),
                load(second[0], at + 2 * LANES, lanes_left(form, left - 2 * LANES)),
            )
            a = plus_three(a, three, load_one(values, own))
            b = plus_three(b, three, load_one(values, own + below[0]))
            c = plus_three(c, three, load_one(values, own + below[1]))
            d = plus_three(d, three, load_one(values, own + below[2]))
        at = target[1] + row * target[2] + column
        _put(form, adds, target[0], at, vectors, left, a)
        if last > 0:
            _put(form, adds, target[0], at + target[2], vectors, left, b)
        if last > 1:
            _put(form, adds, target[0], at + 2 * target[2], vectors, left, c)
        if last > 2:
            _put(form, adds, target[0], at + 3 * target[2], vectors, left, d)


@inlined
def multiply(
    form: Form, adds: bool, target: Any, first: Any, second: Any, rows: int, depth: int, width: int
) -> None:
    """Write or add `(rows, depth)` by `(depth, width)` to `(rows, width)`.

    Each is an array, the index at which it starts, and the distance between its rows. The `first`
    also has that between its columns.
    """
    column, sizes = 0, (rows, depth, width)
    while column < width:
        vectors = (width - column + LANES - 1) // LANES
        if vectors == 1:
            _panel(form, adds, target, first, second, sizes, column, 1)
            column += LANES
        elif vectors == 2 or vectors == 4:  # a lone vector's sums would wait for each other
            _panel(form, adds, target, first, second, sizes, column, 2)
            column += 2 * LANES
        else:
            _panel(form, adds, target, first, second, sizes, column, 3)
            column += 3 * LANES
