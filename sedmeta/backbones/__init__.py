"""Networks from features `(batch, bands, frames)` to `(batch, steps, width)`, and their heads."""

from sedmeta.backbones.few_shot_crnn import FewShotCRNN
from sedmeta.backbones.pooling import FirstStep, LastStep, MeanMaxPooling, MeanPooling

__all__ = ["FewShotCRNN", "FirstStep", "LastStep", "MeanMaxPooling", "MeanPooling"]
