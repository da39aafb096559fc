"""Recognise sounds when labels are scarce.

Each command's Python call is here. They load on first use, so `import sedmeta` needs no torch.
"""

from sedmeta.contracts.lazy import lazy_exports

__version__ = "0.1.0"

_HOMES = {
    "SedmetaError": "contracts.errors",
    "Wandb": "callbacks.wandb_logger",
    "build": "contracts.blueprint",
    "check_backbone": "runs.backbone_check",
    "classify": "inference.classify",
    "demo": "runs.demo",
    "detect": "inference.detect",
    "download": "corpora.download",
    "evaluate": "runs.evaluation",
    "find": "inference.find",
    "fit": "runs.training",
    "load_model": "runs.checkpoint",
    "report": "runs.reporting",
    "score": "runs.scoring",
    "survey_corpus": "corpora.survey",
    "sweep": "runs.sweeps",
    "synthesize": "corpora.soundscapes",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
