"""Batch norm, a ReLU or a gate, dropout and pooling, over maps `(clips, height, width, channels)`.

`rows` and `columns` are the pooled map's. Arrays that a kernel's `form` has no use for are not
touched.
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
    prefetch,
    share,
    sigmoid,
    spread,
    store,
)
from sedmeta.ops.cpu.launch import LANES, Form
from sedmeta.ops.cpu.pooling import NO_WINNER


@inlined
def moments(
    part: Any, form: Form, maps: Any, sums: Any, clips: int, height: int, width: int, channels: int
) -> None:
    """Add to `sums` `(parts, 2, channels)` the values less the first, and the squares of those."""
    line, own = width * channels, 2 * part[0] * channels
    for row in share(part, clips * height):
        for channel in range(0, channels, LANES):
            left = lanes_left(form, channels - channel)
            pivot, total, squares = load(maps, channel, left), spread(0), spread(0)
            for column in range(width):
                at = row * line + column * channels + channel
                value = load_in_turn(maps, at, left, line) - pivot
                total, squares = total + value, squares + value * value
            add_to(sums, own + channel, left, total)
            add_to(sums, own + channels + channel, left, squares)


@inlined
def pool(
    part: Any, form: Form, maps: Any, gates: Any, mask: Any, terms: Any, pooled: Any, winners: Any,
    clips: int, height: int, width: int, channels: int, rows: int, columns: int,
) -> None:  # fmt: skip
    """`terms` `(4, channels)` are a scale, a shift, the gate's bias and the output's factor."""
    tall, wide, line = form.tall, form.wide, width * channels
    for row in share(part, clips * rows):
        top = (row // rows * height + row % rows * tall) * line
        own_tall = min(tall, height - row % rows * tall)
        for channel in range(0, channels, LANES):
            left = lanes_left(form, channels - channel)
            scale, shift = load(terms, channel, left), load(terms, channels + channel, left)
            gate_bias = load(terms, 2 * channels + channel, left)
            factor = load(terms, 3 * channels + channel, left) / (own_tall * wide)
            for column in range(columns):
                own_wide = width - column * wide
                result, winner = spread(0), spread(NO_WINNER)
                for place in range(tall * wide):
                    down, across = place // wide, place % wide
                    if down >= own_tall or across >= own_wide:
                        continue
                    at = top + down * line + (column * wide + across) * channels + channel
                    value = load_in_turn(maps, at, left, tall * line) * scale + shift
                    if form.maximum:
                        winner = if_above(value, result, place, winner)
                        result = if_above(result, value, result, value)
                        continue
                    if form.gated:
                        gate = load_in_turn(gates, at, left, tall * line) + gate_bias
                        value = gate * sigmoid(value)
                    else:
                        value = if_above(0, value, 0, value)
                    if form.masked:
                        value = value * load_in_turn(mask, at, left, tall * line)
                    result = result + value
                at = (row * columns + column) * channels + channel
                if form.maximum:
                    store(winners, at, left, winner)
                else:
                    result = result * (factor if own_wide >= wide else factor * wide / own_wide)
                prefetch(pooled, at + columns * channels)
                store(pooled, at, left, result)


@inlined
def unpool(
    part: Any, form: Form, maps: Any, gates: Any, mask: Any, terms: Any, above: Any, winners: Any,
    sums: Any, written: Any,
    clips: int, height: int, width: int, channels: int, rows: int, columns: int,
) -> None:  # fmt: skip
    """One of the two passes back through `pool`, whose `terms` gain a mean, an offset and a tilt.

    The first adds to `sums` `(parts, 3, channels)` the normalised map's gradient, that times the
    centred map, and the gates' gradient, which it also writes. The second writes the map's
    gradient, or with gates adds it to what came through them.
    """
    tall, wide, line, own = form.tall, form.wide, width * channels, 3 * part[0] * channels
    for image_row in share(part, clips * height):
        row, down = image_row % height // tall, image_row % height % tall
        first = (image_row // height * rows + row) * columns
        windows = columns if row < rows else 0  # pooling dropped what lies beyond
        for channel in range(0, channels, LANES):
            left = lanes_left(form, channels - channel)
            scale, shift = load(terms, channel, left), load(terms, channels + channel, left)
            gate_bias = load(terms, 2 * channels + channel, left)
            own_tall = min(tall, height - row * tall)
            factor = load(terms, 3 * channels + channel, left) / (own_tall * wide)
            mean = load(terms, 4 * channels + channel, left)
            offset = load(terms, 5 * channels + channel, left)
            tilt = load(terms, 6 * channels + channel, left)
            total, moment, of_bias = spread(0), spread(0), spread(0)
            for column in range((width + wide - 1) // wide):
                own_wide, of_window, winner = width - column * wide, spread(0), spread(0)
                if column < windows:
                    at = (first + column) * channels + channel
                    of_window = load_in_turn(above, at, left, columns * channels)
                    if form.maximum:
                        winner = load_in_turn(winners, at, left, columns * channels) - down * wide
                    else:
                        weight = factor if own_wide >= wide else factor * wide / own_wide
                        of_window = of_window * weight
                for across in range(wide):
                    if across >= own_wide:
                        continue
                    at = image_row * line + (column * wide + across) * channels + channel
                    value, slope = load_in_turn(maps, at, left, line), of_window
                    if form.masked:
                        slope = slope * load_in_turn(mask, at, left, line)
                    if form.gated or not form.first_pass:
                        prefetch(written, at + line)
                    if form.maximum:
                        slope = if_equal(winner, across, slope, 0)
                    elif form.gated:
                        opening = sigmoid(value * scale + shift)
                        of_gate = slope * opening
                        gate = load_in_turn(gates, at, left, line) + gate_bias
                        slope = of_gate * gate * (1 - opening)
                        if form.first_pass:
                            of_bias = of_bias + of_gate
                            store(written, at, left, of_gate)
                    else:
                        slope = if_above(value * scale + shift, 0, slope, 0)
                    if form.first_pass:
                        total, moment = total + slope, moment + slope * (value - mean)
                    else:
                        slope = slope * scale + offset + tilt * (value - mean)
                        store(
                            written,
                            at,
                            left,
                            slope + load(written, at, left) if form.gated else slope,
                        )
            if form.first_pass:
                add_to(sums, own + channel, left, total)
                add_to(sums, own + channels + channel, left, moment)
                add_to(sums, own + 2 * channels + channel, left, of_bias)
