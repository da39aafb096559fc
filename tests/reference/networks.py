"""The papers' networks in stock layers, with random weights and every one-line speed-up."""

import torch
from torch import nn

from sedmeta.backbones import CRNN, LastStep
from sedmeta.heads.detector import Detector
from sedmeta.ops.precision import has_fast_bfloat16
from tests.reference.maml import PlainClassifier
from tests.reference.mean_teacher import PlainConvs
from tests.user_backbones import PaperSized

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Autocast(nn.Module):
    def __init__(self, module, enabled):
        super().__init__()
        self.module, self.enabled = module, enabled

    def forward(self, values):
        with torch.autocast(DEVICE.type, torch.bfloat16, self.enabled):
            output = self.module(values.float())
        return output.float() if self.enabled else output


def tuned(network, bfloat16=None):
    """Channels last, and by default in the precision that sedmeta would choose.

    As in sedmeta, recurrent layers and the head stay in float32.
    """
    if has_fast_bfloat16(DEVICE.type) if bfloat16 is None else bfloat16:
        for name, child in network.backbone.named_children():
            if isinstance(child, nn.RNNBase):
                setattr(network.backbone, name, Autocast(child, False))
        network.backbone = Autocast(network.backbone, True)
    return network.to(DEVICE, memory_format=torch.channels_last)


def classifier(outputs, backbone=PaperSized, pooling=LastStep, bfloat16=None):
    width = backbone()(torch.zeros(1, 128, 157)).shape[-1]
    parts = backbone(), pooling(), nn.BatchNorm1d(width), nn.Linear(width, outputs)
    return tuned(PlainClassifier(*parts), bfloat16)


def detector(backbone=None, width=256, classes=10, dropout=0.5, bfloat16=None):
    """Frequency dynamic convolutions, and users' own, have no plainer form and stay as they are."""
    network = Detector(backbone or CRNN(), 0)
    network.size_to(width, classes)
    blocks = getattr(getattr(network.backbone, "convs", None), "blocks", None)
    if blocks and isinstance(blocks[-1].conv, nn.Conv2d):
        network.backbone.convs = PlainConvs(network.backbone.convs)
    network.dropout = nn.Dropout(dropout)
    return tuned(network, bfloat16)
