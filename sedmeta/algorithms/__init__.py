"""The methods' mathematics, without Lightning."""

from sedmeta._utils.lazy import lazy_exports

_HOMES = {
    **dict.fromkeys(("MeanWeighting", "MinNormWeighting"), "weighting"),
    "SelfTraining": "self_training",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
