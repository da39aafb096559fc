"""The CRNN of the DCASE 2021 Task 4 baseline."""

from collections.abc import Sequence

from torch import Tensor, nn

from sedmeta.backbones.conv_stack import ConvStack
from sedmeta.core.errors import require_at_least
from sedmeta.core.module_config import RecordsArguments
from sedmeta.ops.precision import full_precision, widened


class CRNN(RecordsArguments, nn.Module):
    """Gated convolutions, then a bidirectional GRU.

    Args:
        widths: Each block's channels.
        pools: The frames and bands that each block pools.
        hidden: The GRU's width in each direction.
        layers: The GRU's depth.
        dropout: In each block.
        kernels: Above 1, the convolutions are frequency dynamic, with this many basis kernels.
    """

    capturable = True
    smooth = True

    def __init__(
        self,
        widths: Sequence[int] = (16, 32, 64, 128, 128, 128, 128),
        pools: Sequence[Sequence[int]] = ((2, 2), (2, 2), (1, 2), (1, 2), (1, 2), (1, 2), (1, 2)),
        hidden: int = 128,
        layers: int = 2,
        dropout: float = 0.5,
        kernels: int = 1,
    ) -> None:
        super().__init__()
        require_at_least(1, hidden=hidden, layers=layers, kernels=kernels)
        self.convs = ConvStack(widths, pools, gated=True, dropout=dropout, kernels=kernels)
        self.gru = nn.GRU(widths[-1], hidden, layers, batch_first=True, bidirectional=True)
        self.fusion_width = widths[-1]

    def forward(self, features: Tensor, fused: Tensor | None = None) -> Tensor:
        """`(batch, bands, frames)` to `(batch, steps, 2 * hidden)`. The GRU hears `fused` too."""
        steps = widened(self.convs(features))
        steps = steps if fused is None else steps + fused
        with full_precision(steps.device):
            return self.gru(steps)[0]
