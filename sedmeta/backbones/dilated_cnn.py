"""A detector's network that trains in minutes on a CPU."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.core.errors import require, require_at_least
from sedmeta.core.module_config import RecordsArguments
from sedmeta.ops.precision import widened

_FRAMES_TO_A_FLOOR_SAMPLE = 8


class DilatedLayer(nn.Module):
    """Adds to each step what it makes of that step and of those `dilation` to either side."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        # On a CPU, one matrix product is quicker than the equal convolution.
        self.norm, self.linear = nn.LayerNorm(width), nn.Linear(3 * width, width)

    def forward(self, steps: Tensor) -> Tensor:
        """`(batch, steps, width)` to the same."""
        own, reach = self.norm(steps), self.dilation
        padded = F.pad(own, (0, 0, reach, reach))
        heard = torch.cat([padded[:, : -2 * reach], own, padded[:, 2 * reach :]], 2)
        return steps + self.linear(heard).relu()


class DilatedCNN(RecordsArguments, nn.Module):
    """Strided convolutions over frames and bands, then dilated ones over time.

    It hears the features twice: as they are, and above each band's floor in the clip, which takes
    away a steady background and the microphone's response.

    Args:
        widths: Each strided layer's channels. Each halves the bands, and the first the frames too.
        width: Of the dilated layers.
        dilations: The reach of each of those, in steps.
    """

    capturable = True

    def __init__(
        self,
        widths: Sequence[int] = (16, 32, 32, 64),
        width: int = 96,
        dilations: Sequence[int] = (1, 2, 4, 8),
    ) -> None:
        super().__init__()
        require_at_least(1, width=width)
        require(
            widths and min([*widths, *dilations]) > 0,
            "widths needs at least one entry, and widths and dilations must be positive.",
        )
        self.fusion_width, self.convs = width, nn.Sequential()
        for inputs, outputs in zip([2, *widths], widths, strict=False):
            stride = (1, 2) if self.convs else (2, 2)
            conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
            self.convs.append(nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)))
        self.linear = nn.LazyLinear(width)
        self.layers = nn.Sequential(*(DilatedLayer(width, dilation) for dilation in dilations))
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor, fused: Tensor | None = None) -> Tensor:
        """`(batch, bands, frames)` to `(batch, steps, width)`. `fused` has that shape too."""
        frames = features.mT
        ranked = frames[:, ::_FRAMES_TO_A_FLOOR_SAMPLE].sort(1).values
        floor = ranked[:, ranked.shape[1] // 5, None]
        maps = torch.stack([frames, frames - floor], -1).permute(0, 3, 1, 2)  # channels last
        steps = self.linear(self.convs(maps).permute(0, 2, 3, 1).flatten(2))
        steps = self.layers(steps if fused is None else steps + fused.to(steps.dtype))
        return self.norm(widened(steps))
