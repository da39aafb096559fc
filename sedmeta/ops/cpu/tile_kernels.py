"""Winograd's 3x3 convolution F(4x4, 3x3), as in Lavin and Gray (2016).

A tile of 4x4 outputs takes 36 products of channels by channels, in place of 144. Tiles are
transformed, multiplied and transformed back a block at a time, so that they stay in the cache.

Maps are `(clips, height, width, groups, channels)`. Each part is one slice of one group's tiles,
and has `(3, 36, room)` of the `scratch`: a matrix `(tiles, channels)` at each of the 36 points for
the inputs and for the outputs, and one tile that is half transformed.
"""

from typing import Any

from sedmeta.ops.cpu.lanes import inlined, load, load_in_turn, prefetch, share, spread, store
from sedmeta.ops.cpu.launch import LANES, Form
from sedmeta.ops.cpu.products import multiply


@inlined
def _of_inputs(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    even, odd, near, far = e - 4 * c, d - 4 * b, e - c, d - b
    first, last = near + 4 * (a - c), f - d - 4 * far
    return first, even + odd, even - odd, near + 2 * far, near - 2 * far, last


@inlined
def _to_outputs(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    even, odd, near, far = b + c, b - c, d + e, d - e
    return a + even + near, odd + 2 * far, even + 4 * near, odd + 8 * far + f


@inlined
def _of_outputs(a: Any, b: Any, c: Any, d: Any) -> Any:
    """The transpose of `_to_outputs`."""
    even, odd, near, far = a + c, b + d, a + 4 * c, b + 4 * d
    return a, even + odd, even - odd, near + 2 * far, near - 2 * far, d


@inlined
def _six(array: Any, at: int, step: int, first: int, end: int, ahead: int) -> Any:
    """Those from `first` to `end`, and zeros for the others."""
    return (
        _one(array, at, first <= 0 < end, ahead),
        _one(array, at + step, first <= 1 < end, ahead),
        _one(array, at + 2 * step, first <= 2 < end, ahead),
        _one(array, at + 3 * step, first <= 3 < end, ahead),
        _one(array, at + 4 * step, first <= 4 < end, ahead),
        _one(array, at + 5 * step, first <= 5 < end, ahead),
    )


@inlined
def _one(array: Any, at: int, exists: bool, ahead: int) -> Any:
    if not exists:
        return spread(0)
    return load_in_turn(array, at, LANES, ahead) if ahead else load(array, at, LANES)


@inlined
def _store_six(array: Any, at: int, step: int, six: Any) -> None:
    for index, lanes in enumerate(six):
        store(array, at + index * step, LANES, lanes)


@inlined
def _place(tile: int, group: int, channels: int, sizes: Any) -> Any:
    """A tile's first row and column, and its index in the maps."""
    _, height, width, groups = sizes[:4]
    rows, columns = (height + 3) // 4, (width + 3) // 4
    clip, top, left = tile // (rows * columns), tile // columns % rows * 4, tile % columns * 4
    return top, left, (((clip * height + top) * width + left) * groups + group) * channels


@inlined
def _gather(
    maps: Any, margin: int, scratch: Any, target: int, half: int, block: Any, channels: int,
    sizes: Any,
) -> None:  # fmt: skip
    """Transform inputs, which have a `margin` of 1, or the outputs' gradient, which has none."""
    (group, first, count, room), (_, height, width, groups) = block, sizes[:4]
    step, side = groups * channels, 4 + 2 * margin
    for tile in range(count):
        top, left, corner = _place(first + tile, group, channels, sizes)
        corner -= margin * (width + 1) * step
        start, end = margin - top, min(side, height - top + margin)
        for column in range(side):
            own_end = end if 0 <= left + column - margin < width else 0
            for channel in range(0, channels, LANES):
                at = corner + column * step + channel
                six = _six(maps, at, width * step, start, own_end, 4 * step)
                six = _of_inputs(*six) if margin else _of_outputs(*six[:4])
                _store_six(scratch, half + column * channels + channel, 6 * channels, six)
        for row in range(6):
            for channel in range(0, channels, LANES):
                six = _six(scratch, half + row * 6 * channels + channel, channels, 0, side, 0)
                six = _of_inputs(*six) if margin else _of_outputs(*six[:4])
                _store_six(scratch, target + 6 * row * room + tile * channels + channel, room, six)


@inlined
def _scatter(
    maps: Any, scratch: Any, source: int, half: int, block: Any, channels: int, sizes: Any
) -> None:
    (group, first, count, room), (_, height, width, groups) = block, sizes[:4]
    step = groups * channels
    for tile in range(count):
        top, left, corner = _place(first + tile, group, channels, sizes)
        for row in range(6):
            for channel in range(0, channels, LANES):
                at = source + 6 * row * room + tile * channels + channel
                for column, lanes in enumerate(_to_outputs(*_six(scratch, at, room, 0, 6, 0))):
                    store(scratch, half + (column * 6 + row) * channels + channel, LANES, lanes)
        for column in range(min(4, width - left)):
            for channel in range(0, channels, LANES):
                six = _six(scratch, half + column * 6 * channels + channel, channels, 0, 6, 0)
                for row, lanes in enumerate(_to_outputs(*six)):
                    if top + row < height:
                        at = corner + (row * width + column) * step + channel
                        prefetch(maps, at + 4 * step)
                        store(maps, at, LANES, lanes)


@inlined
def _own_tiles(part: Any, sizes: Any) -> Any:
    clips, height, width, groups = sizes[:4]
    slices, tiles = part[1] // groups, clips * ((height + 3) // 4) * ((width + 3) // 4)
    return part[0] // slices, share((part[0] % slices, slices), tiles)


@inlined
def convolve(
    part: Any, form: Form, maps: Any, weights: Any, result: Any, scratch: Any, *sizes: int
) -> None:
    """`weights` are transformed already: `(groups, 36, inputs, line)`, of which `outputs` count."""
    inputs, outputs, line, most, room = sizes[4:]
    (group, tiles), own = _own_tiles(part, sizes), part[0] * 108 * room
    for first in range(tiles.start, tiles.stop, most):
        count = min(most, tiles.stop - first)
        block = group, first, count, room
        _gather(maps, 1, scratch, own, own + 72 * room, block, inputs, sizes)
        for point in range(36):
            target = scratch, own + (36 + point) * room, outputs
            values = scratch, own + point * room, inputs, 1
            matrix = weights, (group * 36 + point) * inputs * line, line
            multiply(form, False, target, values, matrix, count, inputs, outputs)
        _scatter(result, scratch, own + 36 * room, own + 72 * room, block, outputs, sizes)


@inlined
def correlate(
    part: Any, form: Form, maps: Any, above: Any, sums: Any, scratch: Any, *sizes: int
) -> None:
    """Write the transformed weights' gradient to `sums` `(parts, 36, inputs, outputs)`."""
    inputs, outputs, _, most, room = sizes[4:]
    (group, tiles), own = _own_tiles(part, sizes), part[0] * 108 * room
    for first in range(tiles.start, tiles.stop, most):
        count = min(most, tiles.stop - first)
        block = group, first, count, room
        _gather(maps, 1, scratch, own, own + 72 * room, block, inputs, sizes)
        _gather(above, 0, scratch, own + 36 * room, own + 72 * room, block, outputs, sizes)
        for point in range(36):
            target = sums, (part[0] * 36 + point) * inputs * outputs, outputs
            values = scratch, own + point * room, 1, inputs
            slopes = scratch, own + (36 + point) * room, outputs
            multiply(form, first > tiles.start, target, values, slopes, inputs, count, outputs)
