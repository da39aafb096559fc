"""A backbone with the head for event detection."""

from typing import NamedTuple

from torch import Tensor, nn

from sedmeta.backbones.dropout import TapedDropout
from sedmeta.ops.precision import full_precision, widened
from sedmeta.ops.unrolled import leave_weights_in_place


class Prediction(NamedTuple):
    frame_logits: Tensor  # (batch, steps, classes)
    frames: Tensor  # their probabilities
    clip: Tensor  # (batch, classes), probabilities


class Detector(nn.Module):
    """Tags come from the backbone's clip token if it has one, else from attention over steps."""

    def __init__(self, backbone: nn.Module, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.backbone = backbone
        self.dropout = TapedDropout(dropout)
        self.linear = nn.Linear(width, classes)
        self.attention = None if has_clip_token(backbone) else nn.Linear(width, classes)
        leave_weights_in_place(self)

    def forward(self, features: Tensor) -> Prediction:
        steps = self.dropout(widened(self.backbone(features)))
        with full_precision(steps.device):
            logits = self.linear(steps)
            scores = logits.sigmoid()
            if self.attention is None:
                return Prediction(logits[:, 1:], scores[:, 1:], scores[:, 0])
            # As in the DCASE baseline, the softmax runs over classes and not over time.
            weights = self.attention(steps).softmax(-1).clamp(min=1e-7)
            return Prediction(logits, scores, (scores * weights).sum(1) / weights.sum(1))


def has_clip_token(backbone: nn.Module) -> bool:
    return getattr(backbone, "has_clip_token", False)
