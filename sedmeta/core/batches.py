"""What data modules hand to methods."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from sedmeta.core.errors import require


class Episodes(NamedTuple):
    """One rank's share of a batch of N-way K-shot tasks. All tasks order their labels alike."""

    support: Tensor  # (tasks, support clips, bands, frames)
    support_labels: Tensor  # (support clips,)
    query: Tensor  # (tasks, queries, bands, frames)
    query_labels: Tensor  # (queries,)
    classes: Tensor  # (tasks, ways): each label's index among the split's classes
    support_ids: Tensor  # (tasks, support clips): equal for equal features, unless negative
    query_ids: Tensor  # (tasks, queries)
    total_tasks: int  # on all ranks together

    @property
    def ways(self) -> int:
        """The number of classes in a task."""
        return self.classes.shape[1]


class Clips(NamedTuple):
    """Some clips, with all that has a time axis. What they lack is empty."""

    features: Tensor = torch.zeros(0)  # (clips, bands, frames)
    embeddings: Tensor = torch.zeros(0)  # (clips, width, the encoder's steps)
    frame_targets: Tensor = torch.zeros(0)  # (clips, steps, classes)


class MixedClips(NamedTuple):
    """One rank's share of a batch: strong clips, then weak ones, then unlabelled ones.

    The targets are NaN for a class that a clip is not labelled for. That mask thus follows them
    through any blend or shift, and `frame_errors` and `tag_errors` leave those places out.
    """

    features: Tensor  # (clips, bands, frames)
    frame_targets: Tensor  # (strong clips, steps, classes)
    clip_targets: Tensor  # (weak clips, classes)
    totals: tuple[int, int, int]  # clips of each kind on all ranks together
    # (2, clips, bands, 1): decibels to add for student and teacher; empty without FilterAugment
    gains: Tensor = torch.zeros(0)
    embeddings: Tensor = torch.zeros(0)  # (clips, width, its steps), from a method's encoder
    # For a method that mixes: a strong clip to lay over each unlabelled one, and its level there
    overlays: Clips = Clips()
    overlay_decibels: Tensor = torch.zeros(0)

    def clips(self, rows: slice) -> Clips:
        """The features and embeddings of those clips."""
        return Clips(self.features[rows], self.embeddings[rows])

    def without_unlabelled(self) -> MixedClips:
        """The strong and the weak clips."""
        labelled = slice(len(self.frame_targets) + len(self.clip_targets))
        return MixedClips(
            self.features[labelled],
            self.frame_targets,
            self.clip_targets,
            (*self.totals[:2], 0),
            self.gains[:, labelled] if len(self.gains) else self.gains,
            self.embeddings[labelled],
        )

    def split(self, values: Tensor) -> tuple[Tensor, ...]:
        """Any `values` `(clips, ...)` as those of the strong, the weak and the unlabelled clips."""
        strong, weak = len(self.frame_targets), len(self.clip_targets)
        return values.split([strong, weak, len(values) - strong - weak])


class Windows(NamedTuple):
    """One rank's share of a batch of validation or test windows."""

    features: Tensor  # (windows, bands, frames)
    total: int  # on all ranks together
    embeddings: Tensor = torch.zeros(0)  # (windows, width, its steps), from a method's encoder


@dataclass(frozen=True)
class DataSummary:
    """What a method must know of its training data to size itself. Checkpoints keep it."""

    classes: list[str]
    outputs: int
    seconds: float
    fingerprint: str
    validation_classes: list[str] = field(default_factory=list)
    contents: str = ""  # a digest of every file's audio, which format 1 lacks

    def require_same_data(self, now: DataSummary, run: object) -> None:
        """Refuse to go on with `run`, which this describes, if the data is `now` another."""
        read_anew = " Or they are read in a new way: see the changelog." * (not self.contents)
        require(
            self.fingerprint == now.fingerprint and self.contents in ("", now.contents),
            f"{run} was trained on other data: files or labels have changed.{read_anew} Restore "
            "the data, or start a new run, which may take these weights with --init_from.",
        )
