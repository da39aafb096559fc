"""The papers' networks in stock layers, with random weights."""

import torch
from torch import nn

from sedmeta.backbones import CRNN, LastStep
from sedmeta.heads.detector import Detector
from tests.reference.maml import PlainClassifier
from tests.reference.mean_teacher import PlainConvs
from tests.user_backbones import PaperSized

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def classifier(outputs, backbone=PaperSized):
    width = backbone()(torch.zeros(1, 128, 157)).shape[-1]
    parts = backbone(), LastStep(), nn.BatchNorm1d(width), nn.Linear(width, outputs)
    return PlainClassifier(*parts).to(DEVICE)


def detector(backbone=None, width=256, classes=10, dropout=0.5):
    """Frequency dynamic convolutions, and users' own, have no plainer form and stay as they are."""
    network = Detector(backbone or CRNN(), width, classes, 0)
    blocks = getattr(getattr(network.backbone, "convs", None), "blocks", None)
    if blocks and isinstance(blocks[-1].conv, nn.Conv2d):
        network.backbone.convs = PlainConvs(network.backbone.convs)
    network.dropout = nn.Dropout(dropout)
    return network.to(DEVICE)
