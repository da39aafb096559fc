"""Plain operations, for passes that are differentiated twice."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from sedmeta.ops.precision import widened


def differentiable_gradients(
    plain: Callable[..., Tensor], inputs: Sequence[Tensor], above: Tensor
) -> tuple[Tensor, ...]:
    """A hand-written backward's results, with a graph: from the forward again, in `plain` form."""
    # Fresh views: one input may itself depend on the others.
    own = [x.view_as(x) if x.requires_grad else x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(plain(*own), own, above, create_graph=True)


def plain_norm(values: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """Batch norm by its own statistics. PyTorch's takes twice as long to differentiate twice."""
    axes = [0, *range(2, values.dim())]
    centred = values - values.mean(axes, keepdim=True)
    return scaled(centred, widened((centred * centred).mean(axes)), weight, bias, eps)


def scaled(
    centred: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    """The rest of batch norm, once the mean is off `(clips, channels, ...)`."""
    scale = (variance + eps).rsqrt()
    scale = scale if weight is None else scale * weight
    shift = torch.zeros_like(scale) if bias is None else bias
    shift, scale = (along_channels(x, centred).to(centred.dtype) for x in (shift, scale))
    return torch.addcmul(shift, centred, scale)


def along_channels(vector: Tensor, values: Tensor) -> Tensor:
    """`(channels,)` in a shape that broadcasts over `(clips, channels, ...)`."""
    return vector.view(-1, *[1] * (values.dim() - 2))
