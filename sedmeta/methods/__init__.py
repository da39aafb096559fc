"""The LightningModules."""

from sedmeta.methods.base import Gradient, Method
from sedmeta.methods.detection import DetectionMethod
from sedmeta.methods.embedding import EmbeddingMethod
from sedmeta.methods.few_shot import FewShotMethod
from sedmeta.methods.maml import MAML
from sedmeta.methods.mean_teacher import MetaMeanTeacher
from sedmeta.methods.prototypical import MetaBaseline, ProtoNet, SimpleShot

__all__ = [
    "MAML",
    "DetectionMethod",
    "EmbeddingMethod",
    "FewShotMethod",
    "Gradient",
    "MetaBaseline",
    "MetaMeanTeacher",
    "Method",
    "ProtoNet",
    "SimpleShot",
]
