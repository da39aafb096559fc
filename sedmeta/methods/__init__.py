"""The LightningModules."""

from sedmeta.methods.base import Method
from sedmeta.methods.maml import MAML
from sedmeta.methods.mean_teacher import MetaMeanTeacher
from sedmeta.methods.prototypical import MetaBaseline, ProtoNet, SimpleShot

__all__ = ["MAML", "MetaBaseline", "MetaMeanTeacher", "Method", "ProtoNet", "SimpleShot"]
