"""torchmetrics classes, over pure functions."""

lazy from sedmeta.metrics.detection import PSDS, PSDS1, PSDS2, EventF1, MeanPartialAUC, SegmentF1
lazy from sedmeta.metrics.episodes import EpisodeAccuracy, EpisodeMacroPrecision, EpisodeMAP
lazy from sedmeta.metrics.event_f1 import Collars, Overlap
lazy from sedmeta.metrics.psds_changes import Scenario

__all__ = [
    "PSDS",
    "PSDS1",
    "PSDS2",
    "Collars",
    "EpisodeAccuracy",
    "EpisodeMAP",
    "EpisodeMacroPrecision",
    "EventF1",
    "MeanPartialAUC",
    "Overlap",
    "Scenario",
    "SegmentF1",
]
