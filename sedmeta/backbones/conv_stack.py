"""The convolutional front of the CRNN and the Conformer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sedmeta.backbones.dropout import TapedDropout
from sedmeta.backbones.dynamic_conv import FrequencyDynamicConv
from sedmeta.core.errors import require
from sedmeta.ops.batch_norm import apply_norm
from sedmeta.ops.compilable import compilable
from sedmeta.ops.cpu.blocks import can_fuse, conv_block
from sedmeta.ops.cpu.launch import kernels_take
from sedmeta.ops.cpu.pooling import Pooling

_VALUES_IN_CACHE = 250_000  # of input


class ConvBlock(nn.Module):
    """Convolution, batch norm, a gate or a ReLU, dropout and average pooling."""

    def __init__(
        self,
        inputs: int,
        width: int,
        pool: Sequence[int],
        gated: bool,
        dropout: float,
        kernels: int,
    ) -> None:
        super().__init__()
        self.pool, self.width = tuple(pool), width
        dynamic = kernels > 1 and inputs > 1  # the first block stays plain
        self.conv = (
            FrequencyDynamicConv(inputs, width, kernels)
            if dynamic
            else nn.Conv2d(inputs, width, 3, padding=1)
        )
        self.norm = nn.BatchNorm2d(width, eps=1e-3, momentum=0.99)
        self.gate = nn.Conv2d(width, width, 1) if gated else None
        self.dropout = TapedDropout(dropout)

    def window(self, frames: int, bands: int) -> tuple[int, int]:
        """The pool window, shrunk to a map that is smaller than it."""
        return min(self.pool[0], frames), min(self.pool[1], bands)

    def forward(self, maps: Tensor, mask: Tensor | None) -> Tensor:
        """`maps` is `(batch, channels, frames, bands)`, and `mask` has its channels last."""
        window = self.window(*maps.shape[2:])
        pooling = Pooling(window, mask=mask, factor=1 if mask is None else self.dropout.scale)
        if can_fuse(maps, self.norm, pooling, self.gate):
            return conv_block(maps, self.conv, self.norm, pooling, self.gate)
        maps = apply_norm(self.norm, self.conv(maps))
        return pooling.plain(maps, None if self.gate is None else self.gate(maps))


@compilable
def run_blocks(blocks: nn.ModuleList, features: Tensor, masks: list[Tensor | None]) -> Tensor:
    """`(batch, bands, frames)` to `(batch, steps, width)`, with each block's dropout mask."""
    # Channels last. A CPU's convolutions are a fifth quicker with the long axis next to them.
    frames = features.mT if kernels_take(features) else features.mT.contiguous()
    maps = frames[..., None].permute(0, 3, 1, 2)
    for block, mask in zip(blocks, masks, strict=True):
        maps = block(maps, mask)
    return maps.mean(3).mT


class ConvStack(nn.Module):
    """A `ConvBlock` for each entry of `widths` and `pools`."""

    def __init__(
        self,
        widths: Sequence[int],
        pools: Sequence[Sequence[int]],
        gated: bool,
        dropout: float,
        kernels: int = 1,
    ) -> None:
        super().__init__()
        require(
            widths
            and len(widths) == len(pools)
            and min(widths) > 0
            and all(len(p) == 2 and min(p) > 0 for p in pools),
            "widths and pools need an entry for each block: its channels, "
            "and the frames and bands that it pools.",
        )
        self.blocks = nn.ModuleList(
            ConvBlock(inputs, width, pool, gated, dropout, kernels)
            for inputs, width, pool in zip([1, *widths], widths, pools, strict=False)
        )

    def _treats_clips_apart(self) -> bool:
        norms = (layer for layer in self.modules() if isinstance(layer, nn.BatchNorm2d))
        return all(not norm.training and norm.track_running_stats for norm in norms)

    def forward(self, features: Tensor) -> Tensor:
        """`(batch, bands, frames)` to `(batch, steps, width)`. Bands that remain are averaged."""
        batch, bands, frames = features.shape
        size = max(1, _VALUES_IN_CACHE // (bands * frames))
        if batch > size and features.is_cpu and self._treats_clips_apart():
            return torch.cat([self.forward(part) for part in features.split(size)])
        masks, is_transposed = [], kernels_take(features)
        for block in self.blocks:  # drawn here, as compiled code cannot reach the tape
            assert isinstance(block, ConvBlock)
            shape = batch, frames, bands, block.width
            masks.append(block.dropout.draw(shape, features.device, is_transposed))
            pooled_frames, pooled_bands = block.window(frames, bands)
            frames, bands = frames // pooled_frames, bands // pooled_bands
        return run_blocks(self.blocks, features, masks)
