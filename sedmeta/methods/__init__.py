"""The LightningModules."""

from sedmeta.methods.base import Method
from sedmeta.methods.maml import MAML

__all__ = ["MAML", "Method"]
