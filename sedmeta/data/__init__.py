"""The feature store, samplers and LightningDataModules."""

from sedmeta.data.detection import DetectionDataModule
from sedmeta.data.episodes import EpisodeDataModule

__all__ = ["DetectionDataModule", "EpisodeDataModule"]
