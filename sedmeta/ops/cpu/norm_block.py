"""All of a block that follows its convolution, as one step of autograd."""

import functools
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta.ops.cpu.launch import Form, channels_last, launch, parts
from sedmeta.ops.cpu.pointwise import pointwise, pointwise_gradients
from sedmeta.ops.cpu.pooling import Pooling
from sedmeta.ops.precision import full_precision, widened
from sedmeta.ops.second_order import differentiable_gradients, plain_norm


class Statistics(NamedTuple):
    """What a batch norm normalises by."""

    mean: Tensor  # (channels,)
    variance: Tensor
    eps: float
    are_own: bool  # those of the map itself, so that its gradient passes through them


@torch.no_grad()
def map_moments(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and variance, of `(clips, channels, height, width)`."""
    values = channels_last(maps)
    sums = torch.zeros(parts(), 2, maps.shape[1])
    launch("map_kernels.moments", Form.of(maps.shape[1]), values, sums, *values.shape)
    mean, squares = sums.sum(0).mul_(maps.shape[1] / maps.numel())
    return mean + values[0, 0, 0], squares.addcmul_(mean, mean, value=-1).clamp_(min=0)


def _plain(
    statistics: Statistics,
    pooling: Pooling,
    maps: Tensor,
    gain: Tensor,
    shift: Tensor,
    *gate: Tensor,
) -> Tensor:
    mean, variance, eps, are_own = statistics
    if are_own:
        maps = plain_norm(maps, gain, shift, eps)
    else:
        maps = F.batch_norm(widened(maps), mean, variance, gain, shift, eps=eps).to(maps.dtype)
    gates = F.conv2d(maps, gate[0].to(maps.dtype), gate[1].to(maps.dtype)) if gate else None
    return pooling.plain(maps, gates)


class _NormBlock(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, statistics: Statistics, pooling: Pooling, *inputs: Tensor) -> Tensor:
        maps, gain, shift, *gate = inputs
        values, inverse = channels_last(maps), (statistics.variance + statistics.eps).rsqrt_()
        terms, gates = torch.zeros(7, len(gain)), values
        scale = torch.mul(gain, inverse, out=terms[0])
        torch.addcmul(shift, scale, statistics.mean, value=-1, out=terms[1])
        terms[3], terms[4] = pooling.factor, statistics.mean
        if gate:  # batch norm folds into it, and so the normalised map is never written
            torch.addmv(gate[1], gate[0].flatten(1), terms[1], out=terms[2])
            ctx.folded = (gate[0].flatten(1) * scale).to(maps.dtype)
            gates = pointwise(values, ctx.folded)
        sizes = pooling.sizes(*values.shape)
        pooled = torch.empty(
            (len(maps), len(gain), *sizes[4:6]), dtype=maps.dtype, memory_format=torch.channels_last
        )
        winners = torch.empty(pooled.numel() * pooling.maximum, dtype=torch.uint8)
        arrays = values, gates, pooling.kept, terms, pooled, winners
        launch("map_kernels.pool", pooling.form(len(gain), bool(gate)), *arrays, *sizes)
        ctx.save_for_backward(values, gates, winners, terms, inverse, *inputs)
        ctx.settings = statistics, pooling
        return pooled

    @staticmethod
    def backward(ctx: Any, above: Tensor) -> tuple[Tensor | None, ...]:
        values, gates, winners, terms, inverse, *inputs = ctx.saved_tensors
        (statistics, pooling), (_, _, shift, *gate) = ctx.settings, inputs
        if torch.is_grad_enabled():
            plain = functools.partial(_plain, statistics, pooling)
            return None, None, *differentiable_gradients(plain, inputs, above)
        terms, sums = terms.clone(), torch.zeros(parts(), 3, len(shift))
        scale, sizes, written = terms[0], pooling.sizes(*values.shape), torch.empty_like(values)
        arrays = values, gates, pooling.kept, terms, channels_last(above), winners
        form = pooling.form(len(shift), bool(gate))
        launch("map_kernels.unpool", form._replace(first_pass=True), *arrays, sums, written, *sizes)
        (total, moment, of_bias), of_gate = sums.sum(0), []
        if gate:
            written, of_folded, _ = pointwise_gradients(
                written, values, ctx.folded, (True, True, False)
            )
            centred, weight = (
                of_folded.float().addr_(of_bias, terms[4], alpha=-1),
                gate[0].flatten(1),
            )
            total = total + (of_bias[:, None] * weight).sum(0)
            moment = moment + (centred * weight).sum(0)
            of_gate = [(centred * scale).addr_(of_bias, shift).view_as(gate[0]), of_bias]
        of_gain = moment * inverse
        if statistics.are_own:
            each = scale * (-len(shift) / values.numel())
            terms[5], terms[6] = each * total, each * inverse * of_gain
        launch("map_kernels.unpool", form, *arrays, sums, written, *sizes)
        return None, None, written.permute(0, 3, 1, 2), of_gain, total, *of_gate


def norm_block(
    maps: Tensor,
    statistics: Statistics,
    pooling: Pooling,
    gain: Tensor,
    shift: Tensor,
    *gate: Tensor,
) -> Tensor:
    """Batch norm of `(clips, channels, height, width)`, and then `pooling`.

    `gate` is the weight and bias of a 1x1 convolution, whose output the normalised map's sigmoid
    multiplies. Without it there is a ReLU.
    """
    if len(gain) != maps.shape[1]:  # the kernels check nothing
        raise RuntimeError(f"A batch norm of {len(gain)} channels was given {maps.shape[1]}.")
    with full_precision(maps.device):
        return _NormBlock.apply(statistics, pooling, maps, gain, shift, *gate)
