"""A detector's network that trains in minutes on a CPU."""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.core.errors import require, require_at_least
from sedmeta.core.module_config import RecordsArguments
from sedmeta.ops.precision import widened

_FRAMES_TO_A_FLOOR_SAMPLE = 8
_WEIGHT_OF_WHEN = 0.3  # so that the classes are learnt mostly from the pooled layers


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


def _convolution(inputs: int, outputs: int, stride: tuple[int, int] = (1, 1)) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class DilatedCNN(RecordsArguments, nn.Module):
    """Convolutions over frames and bands, then dilated ones over time. A step is two frames.

    It hears the features twice: as they are, and above each band's floor in the clip, which takes
    away a steady background and the microphone's response. Two strided layers say when a sound
    starts and ends. Pooled ones, at half their rate, say what it is, in whichever bands.

    Args:
        widths: The channels of the two strided layers, and of one or more pooled ones.
        width: Of the dilated layers.
        dilations: The reach of each of those, in steps.
    """

    capturable = True

    def __init__(
        self,
        widths: Sequence[int] = (16, 32, 64, 96),
        width: int = 96,
        dilations: Sequence[int] = (1, 2, 4, 8),
    ) -> None:
        super().__init__()
        require_at_least(1, width=width)
        require(
            len(widths) > 2 and min([*widths, *dilations]) > 0,
            "widths needs three entries or more, and widths and dilations must be positive.",
        )
        self.fusion_width = width
        self.strided = nn.Sequential(
            _convolution(2, widths[0], (2, 2)), _convolution(widths[0], widths[1], (1, 2))
        )
        self.pooled = nn.Sequential()
        for inputs, outputs in itertools.pairwise(widths[1:]):
            self.pooled.append(nn.MaxPool2d((1, 2) if self.pooled else (2, 2), ceil_mode=True))
            self.pooled.append(_convolution(inputs, outputs))
        self.when, self.what = nn.LazyLinear(width), nn.Linear(2 * widths[-1], width)
        self.layers = nn.Sequential(*(DilatedLayer(width, dilation) for dilation in dilations))
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor, fused: Tensor | None = None) -> Tensor:
        """`(batch, bands, frames)` to `(batch, steps, width)`. `fused` has that shape too."""
        frames = features.mT
        ranked = frames[:, ::_FRAMES_TO_A_FLOOR_SAMPLE].sort(1).values
        floor = ranked[:, ranked.shape[1] // 5, None]
        maps = torch.stack([frames, frames - floor], -1).permute(0, 3, 1, 2)  # channels last
        maps = self.strided(maps)
        when = self.when(F.avg_pool2d(maps, (1, 2), ceil_mode=True).permute(0, 2, 3, 1).flatten(2))
        maps = self.pooled(maps).permute(0, 2, 3, 1)
        what = self.what(torch.cat([maps.mean(2), maps.amax(2)], 2))
        steps = (
            _WEIGHT_OF_WHEN * when + torch.stack([what, what], 2).flatten(1, 2)[:, : when.shape[1]]
        )
        steps = self.layers(steps if fused is None else steps + fused.to(steps.dtype))
        return self.norm(widened(steps))
