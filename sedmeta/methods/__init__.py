"""The LightningModules."""

from sedmeta.methods.base import Method
from sedmeta.methods.maml import MAML
from sedmeta.methods.mean_teacher import MetaMeanTeacher

__all__ = ["MAML", "MetaMeanTeacher", "Method"]
