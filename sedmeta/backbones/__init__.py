"""Networks from features `(batch, bands, frames)` to `(batch, steps, width)`, and their heads."""

from sedmeta.backbones.conformer import Conformer
from sedmeta.backbones.crnn import CRNN
from sedmeta.backbones.deep_cnn import DeepCNN
from sedmeta.backbones.dilated_cnn import DilatedCNN
from sedmeta.backbones.dropout import TapedDropout
from sedmeta.backbones.few_shot_crnn import FewShotCRNN
from sedmeta.backbones.pooling import FirstStep, LastStep, MeanMaxPooling, MeanPooling
from sedmeta.backbones.pretrained.adapters import EmbeddingAdapter
from sedmeta.backbones.pretrained.fine_tuning import HuggingFaceEncoder, HuggingFaceFeatures
from sedmeta.backbones.pretrained.frozen import HuggingFaceEmbeddings
from sedmeta.backbones.pretrained.last_stage import ClapLastStage, ClapLowerStages

__all__ = [
    "CRNN",
    "ClapLastStage",
    "ClapLowerStages",
    "Conformer",
    "DeepCNN",
    "DilatedCNN",
    "EmbeddingAdapter",
    "FewShotCRNN",
    "FirstStep",
    "HuggingFaceEmbeddings",
    "HuggingFaceEncoder",
    "HuggingFaceFeatures",
    "LastStep",
    "MeanMaxPooling",
    "MeanPooling",
    "TapedDropout",
]
