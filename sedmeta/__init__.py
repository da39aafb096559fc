"""Recognise sounds when labels are scarce.

Each command's Python call is here. They load on first use, so `import sedmeta` needs no torch.
"""

lazy from sedmeta.callbacks.wandb_logger import Wandb
lazy from sedmeta.core.errors import SedmetaError
lazy from sedmeta.core.module_config import build
lazy from sedmeta.corpora.check import survey_corpus
lazy from sedmeta.corpora.download import download
lazy from sedmeta.diagnostics.backbone import check_backbone
lazy from sedmeta.diagnostics.device import check_device
lazy from sedmeta.inference.classify.command import classify
lazy from sedmeta.inference.detect.command import detect
lazy from sedmeta.inference.find.command import find
lazy from sedmeta.inference.review.command import review
lazy from sedmeta.runs.checkpoint import load_model
lazy from sedmeta.runs.evaluation import evaluate
lazy from sedmeta.runs.training import fit
lazy from sedmeta.scoring.score import score
lazy from sedmeta.studies.demo import demo
lazy from sedmeta.studies.reporting import report
lazy from sedmeta.studies.sweeps import sweep
lazy from sedmeta.synthesis.soundscapes import synthesize

__version__ = "0.2.0"
__all__ = [
    "SedmetaError",
    "Wandb",
    "build",
    "check_backbone",
    "check_device",
    "classify",
    "demo",
    "detect",
    "download",
    "evaluate",
    "find",
    "fit",
    "load_model",
    "report",
    "review",
    "score",
    "survey_corpus",
    "sweep",
    "synthesize",
]
