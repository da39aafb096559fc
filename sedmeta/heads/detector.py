"""A backbone with the head for event detection."""

from typing import NamedTuple

from torch import Tensor, nn

from sedmeta.backbones.dropout import TapedDropout
from sedmeta.heads.fusion import Fusion
from sedmeta.ops.cpu.blocks import fusing_sequences
from sedmeta.ops.precision import full_precision, widened
from sedmeta.ops.unrolled import weights_in_place


class Prediction(NamedTuple):
    """What a detector says of a batch of clips."""

    frame_logits: Tensor  # (batch, steps, classes)
    frames: Tensor  # their probabilities
    clip: Tensor  # (batch, classes), probabilities


class Detector(nn.Module):
    """Tags come from the backbone's clip token if it has one, else from attention over steps."""

    def __init__(self, backbone: nn.Module, dropout: float) -> None:
        super().__init__()
        self.backbone = backbone
        self.dropout = TapedDropout(dropout)
        self.fusion: Fusion | None = None

    def size_to(self, width: int, classes: int) -> None:
        """Make a new head, from the backbone's `width` to `classes` outputs."""
        self.linear = nn.Linear(width, classes)
        self.attention = None if has_clip_token(self.backbone) else nn.Linear(width, classes)

    def forward(self, features: Tensor, embeddings: Tensor | None = None) -> Prediction:
        """From normalised features `(batch, bands, frames)`, and with a `fusion`, embeddings."""
        fused = () if self.fusion is None else (self.fusion(embeddings),)
        with weights_in_place(self.backbone), fusing_sequences(self.backbone, features):
            # A copy, as the backbone may change its input in place, and other passes reuse it.
            steps = self.dropout(widened(self.backbone(features.clone(), *fused)))
        with full_precision(steps.device):
            logits = self.linear(steps)
            scores = logits.sigmoid()
            if self.attention is None:
                return Prediction(logits[:, 1:], scores[:, 1:], scores[:, 0])
            # As in the DCASE baseline, the softmax runs over classes and not over time.
            weights = self.attention(steps).softmax(-1).clamp(min=1e-7)
            return Prediction(logits, scores, (scores * weights).sum(1) / weights.sum(1))


def has_clip_token(backbone: nn.Module) -> bool:
    """Whether the backbone's step 0 stands for the whole clip."""
    return getattr(backbone, "has_clip_token", False)
