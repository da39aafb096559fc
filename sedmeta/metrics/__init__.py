"""torchmetrics classes, over pure functions."""

from sedmeta.metrics.episodes import EpisodeAccuracy, EpisodeMacroPrecision, EpisodeMAP

__all__ = ["EpisodeAccuracy", "EpisodeMAP", "EpisodeMacroPrecision"]
