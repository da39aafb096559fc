"""A 3x3 convolution of one channel, with its activation and pooling. No full-size map is written.

`padded` is `(tasks, clips, height + 2, width + 2)`. `weights` `(layers, 10, tasks, channels)` hold
nine taps and a bias, and a second layer is a gate. `pooled` is `(clips, rows, columns, tasks,
channels)`.
"""

from typing import Any

from sedmeta.ops.cpu.lanes import (
    add_to,
    if_above,
    if_equal,
    inlined,
    lanes_left,
    load,
    load_in_turn,
    load_one,
    load_three,
    plus_three,
    prefetch,
    share,
    sigmoid,
    spread,
    store,
)
from sedmeta.ops.cpu.launch import LANES, Form
from sedmeta.ops.cpu.pooling import NO_WINNER

# Ten lanes are a tuple of three rows of three, and one more: registers cannot be indexed.


@inlined
def _ten(array: Any, at: int, step: int, count: int) -> Any:
    top, middle = load_three(array, at, step, count), load_three(array, at + 3 * step, step, count)
    bottom = load_three(array, at + 6 * step, step, count)
    return top, middle, bottom, load(array, at + 9 * step, count)


@inlined
def _row(padded: Any, at: int) -> Any:
    return load_one(padded, at), load_one(padded, at + 1), load_one(padded, at + 2)


@inlined
def _patch(padded: Any, at: int, stride: int) -> Any:
    return _row(padded, at), _row(padded, at + stride), _row(padded, at + 2 * stride)


@inlined
def _dot_three(total: Any, taps: Any, row: Any) -> Any:
    return total + taps[0] * row[0] + taps[1] * row[1] + taps[2] * row[2]


@inlined
def _dot(ten: Any, patch: Any) -> Any:
    """In two chains, which overlap."""
    upper = _dot_three(ten[3] + ten[1][0] * patch[1][0], ten[0], patch[0])
    return upper + _dot_three(ten[1][1] * patch[1][1] + ten[1][2] * patch[1][2], ten[2], patch[2])


@inlined
def _plus(sums: Any, patch: Any, factor: Any) -> Any:
    top, middle = plus_three(sums[0], patch[0], factor), plus_three(sums[1], patch[1], factor)
    return top, middle, plus_three(sums[2], patch[2], factor), sums[3] + factor


@inlined
def _add_ten(array: Any, at: int, step: int, count: int, ten: Any) -> None:
    for tap, lanes in enumerate(ten[0] + ten[1] + ten[2] + (ten[3],)):
        add_to(array, at + tap * step, count, lanes)


@inlined
def _zeros() -> Any:
    three = spread(0), spread(0), spread(0)
    return three, three, three, spread(0)


@inlined
def products(
    part: Any, _: Form, padded: Any, sums: Any, images: int, height: int, width: int
) -> None:
    """Add to `sums` `(tasks, clips, 9, 10, LANES)` each tap times each tap, and times 1."""
    stride = width + 2
    for item in share(part, images * 9):
        image, tap, own = item // 9, item % 9, _zeros()
        for row in range(height):
            for column in range(0, width, LANES):
                at, left = (image * (height + 2) + row) * stride + column, width - column
                top = load_three(padded, at, 1, left)
                middle = load_three(padded, at + stride, 1, left)
                patch = top, middle, load_three(padded, at + 2 * stride, 1, left)
                own = _plus(own, patch, load(padded, at + tap // 3 * stride + tap % 3, left))
        _add_ten(sums, item * 10 * LANES, LANES, LANES, own)


@inlined
def _place(line: int, tall: int, sizes: Any) -> Any:
    """A row of windows: its task, its height, and where it starts in input, output and mask."""
    clips, height, width, channels, rows, columns, tasks = sizes
    image, row = line // rows, line % rows
    task, clip = image // clips, image % clips
    source = (image * (height + 2) + row * tall) * (width + 2)
    target = ((clip * rows + row) * columns * tasks + task) * channels
    in_mask = (image * height + row * tall) * width * channels
    return task, min(tall, height - row * tall), source, target, in_mask


@inlined
def maxima(
    part: Any, form: Form, padded: Any, weights: Any, pooled: Any, winners: Any, *sizes: int
) -> None:
    """A ReLU and max-pooling. A first pass finds the `winners`, and later ones keep to them."""
    clips, _, width, channels, rows, columns, tasks = sizes
    wide, step = form.wide, tasks * channels
    for line in share(part, tasks * clips * rows):
        task, own_tall, source, target, _ = _place(line, form.tall, sizes)
        for channel in range(0, channels, LANES):
            left = lanes_left(form, channels - channel)
            taps = _ten(weights, task * channels + channel, step, left)
            for column in range(columns):
                at, best = target + column * step + channel, spread(0)
                winner = spread(NO_WINNER) if form.first_pass else load(winners, at, left)
                for place in range(form.tall * wide):
                    down, across = place // wide, column * wide + place % wide
                    if down >= own_tall or across >= width:
                        continue
                    patch = _patch(padded, source + down * (width + 2) + across, width + 2)
                    value = _dot(taps, patch)
                    if form.first_pass:
                        winner = if_above(value, best, place, winner)
                        best = if_above(best, value, best, value)
                    else:
                        best = if_equal(winner, place, value, best)
                prefetch(pooled, at + columns * step)
                prefetch(winners, at + columns * step)
                store(pooled, at, left, best)
                if form.first_pass:
                    store(winners, at, left, winner)


@inlined
def means(
    part: Any, form: Form, padded: Any, weights: Any, mask: Any, pooled: Any, *sizes: int
) -> None:
    """A ReLU or a gate, dropout and average pooling, for one task."""
    clips, _, width, channels, rows, columns, _ = sizes
    wide = form.wide
    for line in share(part, clips * rows):
        _, own_tall, source, target, in_mask = _place(line, form.tall, sizes)
        for channel in range(0, channels, LANES):
            left = lanes_left(form, channels - channel)
            taps = _ten(weights, channel, channels, left)
            gate = _ten(weights, 10 * channels + channel, channels, left) if form.gated else taps
            for column in range(columns):
                total = spread(0)
                for place in range(form.tall * wide):
                    down, across = place // wide, column * wide + place % wide
                    if down >= own_tall or across >= width:
                        continue
                    patch = _patch(padded, source + down * (width + 2) + across, width + 2)
                    value = _dot(taps, patch)
                    if form.gated:
                        value = _dot(gate, patch) * sigmoid(value)
                    else:
                        value = if_above(0, value, 0, value)
                    if form.masked:
                        at = in_mask + (down * width + across) * channels + channel
                        value = value * load_in_turn(mask, at, left, form.tall * width * channels)
                    total = total + value
                count = own_tall * min(wide, width - column * wide)
                at = target + column * channels + channel
                prefetch(pooled, at + columns * channels)
                store(pooled, at, left, total / count)


@inlined
def back(
    part: Any, form: Form, padded: Any, kept: Any, weights: Any, above: Any, sums: Any, *sizes: int
) -> None:
    """Add the weights' gradient to `sums` `(parts, *weights.shape)`.

    `kept` are the winners of `maxima`, or the mask of `means`.
    """
    clips, _, width, channels, rows, columns, tasks = sizes
    wide, step = form.wide, tasks * channels
    for line in share(part, tasks * clips * rows):
        task, own_tall, source, target, in_mask = _place(line, form.tall, sizes)
        for channel in range(0, channels, LANES):
            left, of_taps, of_gate = lanes_left(form, channels - channel), _zeros(), _zeros()
            taps = _zeros() if form.maximum else _ten(weights, channel, channels, left)
            gate = _ten(weights, 10 * channels + channel, channels, left) if form.gated else taps
            for column in range(columns):
                at = target + column * step + channel
                of_window, winner = load_in_turn(above, at, left, columns * step), spread(0)
                if form.maximum:
                    winner = load_in_turn(kept, at, left, columns * step)
                else:
                    of_window = of_window / (own_tall * min(wide, width - column * wide))
                for place in range(form.tall * wide):
                    down, across = place // wide, column * wide + place % wide
                    if down >= own_tall or across >= width:
                        continue
                    patch = _patch(padded, source + down * (width + 2) + across, width + 2)
                    slope = of_window
                    if form.masked:
                        at = in_mask + (down * width + across) * channels + channel
                        slope = slope * load_in_turn(kept, at, left, form.tall * width * channels)
                    if form.maximum:
                        slope = if_equal(winner, place, slope, 0)
                    elif form.gated:
                        opening = sigmoid(_dot(taps, patch))
                        of_gate = _plus(of_gate, patch, slope * opening)
                        slope = slope * _dot(gate, patch) * (opening - opening * opening)
                    else:
                        slope = if_above(_dot(taps, patch), 0, slope, 0)
                    of_taps = _plus(of_taps, patch, slope)
            at = part[0] * (20 if form.gated else 10) * step + task * channels + channel
            _add_ten(sums, at, step, left, of_taps)
            if form.gated:
                _add_ten(sums, at + 10 * step, step, left, of_gate)
