"""What every few-shot model can do: learn new classes from examples."""

from typing import Any, Protocol

from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd, LogMel
from sedmeta.interface import FEW_SHOT
from sedmeta.models.base import Model


class Scorer(Protocol):
    """A model that has been adapted to the support sets of some tasks."""

    def __call__(self, query: Tensor, transductive: bool = False) -> Tensor:
        """Logits `(tasks, queries, ways)` of stored features `(tasks, queries, bands, frames)`."""


class FewShotModel(Model):
    """A model that learns new classes from a support set, in `adapt`."""

    task = FEW_SHOT

    def __init__(
        self, backbone: nn.Module, frontend: FrontEnd | None = None, **kwargs: Any
    ) -> None:
        super().__init__(backbone, frontend or LogMel(), **kwargs)

    def adapt(self, support: Tensor, labels: Tensor, ways: int) -> Scorer:
        """Learn from stored features `(tasks, clips, bands, frames)` with labels `(clips,)`."""
        raise NotImplementedError
