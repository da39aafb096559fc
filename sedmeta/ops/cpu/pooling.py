"""What follows a block's batch norm: the activation, dropout and pooling."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta.ops.cpu.launch import NO_BYTES, Form

NO_WINNER = 255  # the ReLU lets none through


class Pooling(NamedTuple):
    """Windows that do not overlap. The maximum goes with a ReLU, and with no dropout."""

    window: tuple[int, int] = (1, 1)
    maximum: bool = False
    ceil_mode: bool = False
    mask: Tensor | None = None  # (clips, height, width, channels): bytes that are 1 to keep
    factor: float = 1.0  # that makes up for the dropped values

    def sizes(self, clips: int, height: int, width: int, channels: int) -> tuple[int, ...]:
        """As the kernels take them: those four, and the pooled height and width."""
        rows, columns = (
            (size + (own - 1) * self.ceil_mode) // own
            for size, own in zip((height, width), self.window, strict=True)
        )
        if not (rows and columns):
            raise RuntimeError(f"A map of {height} by {width} is too small to pool {self.window}.")
        assert self.mask is None or self.mask.shape == (clips, height, width, channels)
        return clips, height, width, channels, rows, columns

    def transposed(self) -> Pooling:
        """The same, for maps whose height and width have changed places."""
        mask = None if self.mask is None else self.mask.transpose(1, 2)
        return self._replace(window=self.window[::-1], mask=mask)

    def form(self, channels: int, gated: bool = False, first_pass: bool = False) -> Form:
        """Which of a kernel's variants does this."""
        masked = self.mask is not None
        return Form.of(channels, *self.window, self.maximum, gated, masked, first_pass)

    @property
    def is_supported(self) -> bool:
        """A winner's place in its window must fit a byte."""
        return not self.maximum or self.window[0] * self.window[1] < NO_WINNER

    @property
    def kept(self) -> Tensor:
        """The mask, as the kernels take it."""
        return NO_BYTES if self.mask is None else self.mask.contiguous()

    def plain(self, maps: Tensor, gates: Tensor | None = None) -> Tensor:
        """Of `(clips, channels, height, width)`, in PyTorch's own operations."""
        if self.maximum:
            return F.max_pool2d(maps, self.window, ceil_mode=self.ceil_mode).relu()
        maps = maps.relu() if gates is None else gates * maps.sigmoid()
        if self.mask is None:
            return F.avg_pool2d(maps, self.window, ceil_mode=self.ceil_mode)
        maps = maps * self.mask.permute(0, 3, 1, 2).to(
            maps.dtype, memory_format=torch.channels_last
        )
        return F.avg_pool2d(maps, self.window, ceil_mode=self.ceil_mode) * self.factor
