"""All that data modules and methods know of each other.

A data module first reads a `Listener` to prepare its features. The method then reads a `DataSource`
to size itself.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from sedmeta.audio.frontend import FrontEnd
from sedmeta.core.batches import DataSummary, Windows
from sedmeta.core.events import Timeline

FEW_SHOT, DETECTION = "few-shot classification", "event detection"


class Listener(Protocol):
    """A method, as its data module sees it."""

    frontend: FrontEnd
    summary: DataSummary | None
    accumulate: int

    @property
    def device(self) -> torch.device:
        """Where the batches go."""

    @property
    def batches_completed(self) -> int:
        """The number of the next training batch."""


class DetectionListener(Listener, Protocol):
    """A detector also sets the time grid of the targets."""

    uses_unlabelled: bool
    steps: int
    step_seconds: float
    encoder: FrontEnd | None

    def mixes(self, totals: tuple[int, int, int]) -> bool:
        """Whether it wants backgrounds and overlays, given so many clips of each kind a step."""


class DataSource(Protocol):
    """A data module, as its method sees it."""

    task: str

    def summary(self) -> DataSummary:
        """The classes, the clips' length and the data's identity."""

    def training_sample(self) -> Tensor:
        """Features `(clips, bands, frames)` from which the front end takes its statistics."""


class EpisodeSource(DataSource, Protocol):
    """The source of a few-shot method."""

    def labelled_sample(self) -> tuple[Tensor, Tensor]:
        """The `training_sample`, and its classes `(clips,)`."""

    def class_names(self, split: str) -> list[str]:
        """What `Episodes.classes` counts through, in `train`, `validation` or `test`."""

    def clip_paths(self, split: str) -> list[Path]:
        """What `Episodes.query_ids` counts through."""


class DetectionSource(DataSource, Protocol):
    """The source of a detector."""

    def timeline(self, part: str) -> Timeline:
        """The truth of `validation` or `test`, and where its windows lie."""

    def recording_paths(self, part: str) -> list[Path]:
        """The files of that timeline's clips."""

    def unlabelled_sample(self) -> Iterable[Windows]:
        """Some of the unlabelled windows, if it was set up to train on any."""
