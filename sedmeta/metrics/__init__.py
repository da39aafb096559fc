"""torchmetrics classes, over pure functions."""

from sedmeta._utils.lazy import lazy_exports

_HOMES = {
    **dict.fromkeys(("EventF1", "PSDS", "PSDS1", "PSDS2"), "detection"),
    **dict.fromkeys(("SegmentF1", "MeanPartialAUC"), "detection"),
    "Scenario": "psds_changes",
    **dict.fromkeys(("Collars", "Overlap"), "event_f1"),
    **dict.fromkeys(("EpisodeAccuracy", "EpisodeMAP", "EpisodeMacroPrecision"), "episodes"),
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
