"""From audio files to features."""

from sedmeta._utils.lazy import lazy_exports

_HOMES = {
    **dict.fromkeys(("find_audio", "inspect_audio", "read_audio"), "decoding"),
    **dict.fromkeys(("FrontEnd", "LogMel"), "frontend"),
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
