"""From steps `(batch, steps, width)` to one vector `(batch, width)` per clip."""

from torch import Tensor, nn


class LastStep(nn.Module):
    """For backbones whose last step has heard the whole clip, as an RNN's has."""

    def forward(self, steps: Tensor) -> Tensor:
        """`(batch, steps, width)` to `(batch, width)`."""
        return steps[:, -1]


class FirstStep(nn.Module):
    """For backbones that put a clip token first."""

    def forward(self, steps: Tensor) -> Tensor:
        """`(batch, steps, width)` to `(batch, width)`."""
        return steps[:, 0]


class MeanPooling(nn.Module):
    """The mean over the steps."""

    def forward(self, steps: Tensor) -> Tensor:
        """`(batch, steps, width)` to `(batch, width)`."""
        return steps.mean(1)


class MeanMaxPooling(nn.Module):
    """The mean suits lasting sounds and the maximum brief ones."""

    def forward(self, steps: Tensor) -> Tensor:
        """`(batch, steps, width)` to `(batch, width)`."""
        return steps.mean(1) + steps.amax(1)
