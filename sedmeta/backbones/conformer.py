"""The Conformer of ConformerSED (Miyazaki et al., 2020)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.backbones.conv_stack import ConvStack
from sedmeta.backbones.dropout import TapedDropout
from sedmeta.core.errors import require, require_at_least
from sedmeta.core.module_config import RecordsArguments
from sedmeta.ops.precision import widened


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """`(positions, width)`."""
    rates = 10_000 ** -(
        torch.arange(0, width, 2, device=positions.device).to(positions.dtype) / width
    )
    angles = positions[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class RelativeAttention(nn.Module):
    """Self-attention that scores content and the distance between steps (Dai et al., 2019)."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.distance = nn.Linear(width, width, bias=False)
        self.content_bias = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.distance_bias = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.out = nn.Linear(width, width, bias=False)
        self.dropout = TapedDropout(dropout)

    def forward(self, steps: Tensor) -> Tensor:
        """`(batch, steps, width)` to the same."""
        _, count, width = steps.shape
        projected = self.project(self.norm(steps)).unflatten(-1, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        offsets = torch.arange(1 - count, count, device=steps.device, dtype=steps.dtype)
        distances = self.distance(sinusoids(offsets, width)).unflatten(-1, (self.heads, -1))
        by_offset = (query + self.distance_bias) @ distances.permute(1, 2, 0)
        # Reading the padded rows with a shorter stride lines offset j - i up with key j.
        skewed = F.pad(by_offset, (0, 1)).flatten(-2)[
            ..., count - 1 : count - 1 + count * (2 * count - 1)
        ]
        by_key = skewed.unflatten(-1, (count, -1))[..., :count]
        scores = ((query + self.content_bias) @ key.mT + by_key) * key.shape[-1] ** -0.5
        mixed = self.dropout(scores.softmax(-1)) @ value
        return self.dropout(self.out(mixed.transpose(1, 2).flatten(2)))


class ConvolutionModule(nn.Module):
    """A gated, depthwise convolution along time."""

    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.before = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.depthwise = nn.Conv1d(width, width, kernel, padding=kernel // 2, groups=width)
        self.norm = nn.BatchNorm1d(width)
        self.after = nn.Sequential(nn.SiLU(), nn.Linear(width, width), TapedDropout(dropout))

    def forward(self, steps: Tensor) -> Tensor:
        """`(batch, steps, width)` to the same."""
        return self.after(
            self.norm(self._along_time(self.before(steps)).flatten(0, 1)).view_as(steps)
        )

    def _along_time(self, steps: Tensor) -> Tensor:
        """As shifted products: a grouped convolution's double backward runs one group at a time."""
        count, margin = steps.shape[1], self.depthwise.kernel_size[0] // 2
        padded, taps = F.pad(steps, (0, 0, margin, margin)), self.depthwise.weight.squeeze(1).T
        total = self.depthwise.bias
        assert total is not None
        for shift, tap in enumerate(taps):
            total = torch.addcmul(total, padded[:, shift : shift + count], tap)
        return total


def _feed_forward(width: int, hidden: int, dropout: float) -> nn.Module:
    widen = nn.LayerNorm(width), nn.Linear(width, hidden), nn.SiLU(), TapedDropout(dropout)
    return nn.Sequential(*widen, nn.Linear(hidden, width), TapedDropout(dropout))


class ConformerBlock(nn.Module):
    """Attention and convolution, between two half-weight feed-forward layers."""

    def __init__(self, width: int, heads: int, hidden: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.first, self.last = (_feed_forward(width, hidden, dropout) for _ in range(2))
        self.attention = RelativeAttention(width, heads, dropout)
        self.convolution = ConvolutionModule(width, kernel, dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, steps: Tensor) -> Tensor:
        """`(batch, steps, width)` to the same."""
        steps = steps + 0.5 * self.first(steps)
        steps = steps + self.attention(steps)
        steps = steps + self.convolution(steps)
        return self.norm(steps + 0.5 * self.last(steps))


class Conformer(RecordsArguments, nn.Module):
    """Convolutions, then Conformer blocks over their steps and a token for the clip's tags.

    Args:
        widths: Each convolutional block's channels.
        pools: The frames and bands that each of them pools.
        width: Of the Conformer blocks.
        blocks: Their number.
        heads: Of attention.
        hidden: Width of the feed-forward layers.
        kernel: Odd length of the depthwise convolution.
        dropout: Throughout.
    """

    capturable = True
    has_clip_token = True

    def __init__(
        self,
        widths: Sequence[int] = (16, 32, 64, 128, 128, 128, 128),
        pools: Sequence[Sequence[int]] = ((2, 2), (2, 2), (2, 2), (1, 2), (1, 2), (1, 2), (1, 1)),
        width: int = 144,
        blocks: int = 3,
        heads: int = 4,
        hidden: int = 576,
        kernel: int = 7,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        require_at_least(1, width=width, blocks=blocks, heads=heads, hidden=hidden, kernel=kernel)
        require(width % 2 == width % heads == 0, "width must be even, and a multiple of heads.")
        require(kernel % 2, "kernel must be odd.")
        self.convs = ConvStack(widths, pools, gated=False, dropout=dropout)
        self.fusion_width = widths[-1]
        self.token = nn.Linear(1, widths[-1])
        self.embed = nn.Sequential(nn.Linear(widths[-1], width), nn.LayerNorm(width))
        self.dropout = TapedDropout(dropout)
        self.blocks = nn.Sequential(
            *(ConformerBlock(width, heads, hidden, kernel, dropout) for _ in range(blocks))
        )

    def forward(self, features: Tensor, fused: Tensor | None = None) -> Tensor:
        """`(batch, bands, frames)` to `(batch, 1 + steps, width)`, the token first."""
        steps = self.convs(features)
        steps = steps if fused is None else steps + fused
        token = self.token(steps.new_ones(len(steps), 1, 1))
        steps = widened(self.embed(widened(torch.cat([token, steps], 1))))
        positions = torch.arange(steps.shape[1], device=steps.device, dtype=steps.dtype)
        return self.blocks(self.dropout(steps + sinusoids(positions, steps.shape[2])))
