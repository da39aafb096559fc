"""Batch norm over all ranks' clips. Unlike PyTorch's, it runs on a CPU and to second order."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.ops.precision import widened
from sedmeta.ops.ranks import (
    average_over_ranks,
    shares_statistics,
    statistics_per_rank,
    sum_over_ranks,
)


def shared_batch_norm(
    values: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Takes the arguments of `F.batch_norm`."""
    if not training or not shares_statistics():
        return F.batch_norm(
            values, running_mean, running_var, weight, bias, training, momentum, eps
        )
    wide, axes = widened(values), [0, *range(2, values.dim())]
    own = wide.sum(axes)
    count = torch.full_like(own, values.numel() // values.shape[1])
    total, squares, count = sum_over_ranks(torch.stack([own, wide.square().sum(axes), count]))
    mean = total / count
    variance = (squares / count - mean.square()).clamp(min=0)
    if running_mean is not None and running_var is not None:
        with torch.no_grad():
            running_mean.lerp_(mean, momentum)
            running_var.lerp_(variance * count / (count - 1), momentum)
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    along_channels = (-1, *[1] * (values.dim() - 2))
    return (wide * scale.view(along_channels) + shift.view(along_channels)).to(values.dtype)


@contextmanager
def norms_per_rank(network: nn.Module) -> Iterator[None]:
    """Each rank normalises its own clips. The stored statistics are then averaged over them."""
    with statistics_per_rank():
        yield
    average_over_ranks([*filter(Tensor.is_floating_point, network.buffers())])


def apply_norm(norm: nn.BatchNorm2d, values: Tensor) -> Tensor:
    """`norm(values)` over all ranks' clips, in a form that compiled code can call."""
    if not shares_statistics() or not norm.training or not norm.track_running_stats:
        return norm(values)
    assert norm.momentum is not None and norm.num_batches_tracked is not None
    norm.num_batches_tracked.add_(1)
    state = norm.running_mean, norm.running_var, norm.weight, norm.bias
    return shared_batch_norm(values, *state, True, norm.momentum, norm.eps)
