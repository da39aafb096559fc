"""torchmetrics classes, over pure functions."""

from sedmeta.metrics.detection import PSDS, PSDS1, PSDS2, EventF1
from sedmeta.metrics.episodes import EpisodeAccuracy, EpisodeMacroPrecision, EpisodeMAP

__all__ = [
    "PSDS",
    "PSDS1",
    "PSDS2",
    "EpisodeAccuracy",
    "EpisodeMAP",
    "EpisodeMacroPrecision",
    "EventF1",
]
