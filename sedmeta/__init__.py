"""Recognise sounds when labels are scarce.

Each command's Python call is here. They load on first use, so `import sedmeta` needs no torch.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "SedmetaError": "contracts.errors",
    "Wandb": "callbacks.wandb_logger",
    "build": "contracts.blueprint",
    "check_backbone": "runs.backbone_check",
    "demo": "runs.demo",
    "download": "corpora.download",
    "evaluate": "runs.evaluation",
    "fit": "runs.training",
    "load_model": "runs.checkpoint",
    "report": "runs.reporting",
    "score_detections": "runs.scoring",
    "survey_corpus": "corpora.survey",
    "sweep": "runs.sweeps",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sedmeta' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sedmeta.{_HOMES[name]}"), name)
