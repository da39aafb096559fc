"""Matrix products as 1x1 convolutions. On AMD's processors those are twice as fast in float32."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

_DILATION = [2, 2]  # changes no result, but keeps PyTorch from its slow path for a single thread


def pointwise(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` of `(clips, height, width, channels)`."""
    maps = F.conv2d(
        values.contiguous().permute(0, 3, 1, 2), weight[..., None, None], bias, dilation=_DILATION
    )
    return maps.permute(0, 2, 3, 1).contiguous()


def pointwise_gradients(
    above: Tensor, values: Tensor, weight: Tensor, wanted: Sequence[bool]
) -> tuple[Tensor, ...]:
    """Those of the values, the weight and the bias that are `wanted`, and None for the others."""
    maps = (own.permute(0, 3, 1, 2) for own in (above, values))
    geometry = [1, 1], [0, 0], _DILATION, False, [0, 0], 1
    of_maps, of_weight, of_bias = torch.ops.aten.convolution_backward(
        *maps, weight[..., None, None], [len(weight)], *geometry, wanted
    )
    of_values = of_maps.permute(0, 2, 3, 1).contiguous() if wanted[0] else of_maps
    return of_values, of_weight.flatten(1) if wanted[1] else of_weight, of_bias
