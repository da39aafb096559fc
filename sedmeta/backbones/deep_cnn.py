"""A plain convolutional network for embeddings of whole clips."""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.core.errors import require
from sedmeta.core.module_config import RecordsArguments
from sedmeta.ops.cpu.blocks import run_layers


def _layer(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()
    )


class DeepCNN(RecordsArguments, nn.Module):
    """Stages of two convolutions, each stage at half the resolution of the one before.

    Args:
        widths: Each stage's channels.
        taps: How many of the last stages make up the output. Earlier stages are less specialised
            to the training classes.
    """

    capturable = True

    def __init__(self, widths: Sequence[int] = (32, 64, 128, 256), taps: int = 1) -> None:
        super().__init__()
        require(1 <= taps <= len(widths), f"taps must lie between 1 and {len(widths)}.")
        self.taps = taps
        # The first stage pools between its layers, since the full-size map is the costly one.
        self.stem = _layer(1, widths[0])
        self.stages = nn.ModuleList([_layer(widths[0], widths[0])])
        for inputs, width in itertools.pairwise(widths):
            self.stages.append(nn.Sequential(_layer(inputs, width), _layer(width, width)))

    def forward(self, features: Tensor) -> Tensor:
        """`(batch, bands, frames)` to `(batch, steps, the tapped widths together)`."""
        halve, first = nn.AvgPool2d(2, ceil_mode=True), len(self.stages) - self.taps
        untapped = [
            self.stem,
            *(own for stage in self.stages[: first + 1] for own in (halve, stage)),
        ]
        outputs = [run_layers(untapped, features[..., None].permute(0, 3, 1, 2))]  # channels last
        for stage in self.stages[first + 1 :]:
            outputs.append(run_layers([halve, stage], outputs[-1]))
        tapped = [F.adaptive_avg_pool1d(own.mean(2), outputs[-1].shape[3]) for own in outputs]
        return torch.cat(tapped, 1).mT
