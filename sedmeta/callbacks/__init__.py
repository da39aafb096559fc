"""Lightning callbacks."""

from sedmeta.callbacks.checkpoints import RunCheckpoints
from sedmeta.callbacks.progress import StepProgress
from sedmeta.callbacks.warm_start import WarmStart

__all__ = ["RunCheckpoints", "StepProgress", "WarmStart"]
