"""The feature store, samplers and LightningDataModules."""

lazy from sedmeta.data.detection import DetectionDataModule
lazy from sedmeta.data.episodes import EpisodeDataModule

__all__ = ["DetectionDataModule", "EpisodeDataModule"]
