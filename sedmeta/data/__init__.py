"""The feature store, samplers and LightningDataModules."""

from sedmeta._utils.lazy import lazy_exports

_HOMES = {"DetectionDataModule": "detection", "EpisodeDataModule": "episodes"}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
