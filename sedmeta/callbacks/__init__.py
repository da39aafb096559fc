"""Lightning callbacks."""

from sedmeta.callbacks.checkpoints import RunCheckpoints
from sedmeta.callbacks.progress import StepProgress

__all__ = ["RunCheckpoints", "StepProgress"]
