"""Recognise sounds when labels are scarce.

Each command's Python call is here. They load on first use, so `import sedmeta` needs no torch.
"""

from sedmeta._utils.lazy import lazy_exports

__version__ = "0.2.0"

_HOMES = {
    "SedmetaError": "core.errors",
    "Wandb": "callbacks.wandb_logger",
    "build": "core.module_config",
    "check_backbone": "diagnostics.backbone",
    "check_device": "diagnostics.device",
    "classify": "inference.classify.command",
    "demo": "studies.demo",
    "detect": "inference.detect.command",
    "download": "corpora.download",
    "evaluate": "runs.evaluation",
    "find": "inference.find.command",
    "fit": "runs.training",
    "load_model": "runs.checkpoint",
    "report": "studies.reporting",
    "review": "inference.review.command",
    "score": "scoring.score",
    "survey_corpus": "corpora.check",
    "sweep": "studies.sweeps",
    "synthesize": "synthesis.soundscapes",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]  # for tab completion and `help`
