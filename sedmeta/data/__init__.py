"""The feature store, samplers and LightningDataModules."""

from sedmeta.data.episodes import EpisodeDataModule

__all__ = ["EpisodeDataModule"]
