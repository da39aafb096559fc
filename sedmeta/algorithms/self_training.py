"""What a teacher makes of the clips without timed labels, for its student to learn."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.algorithms.class_shares import ClassShares
from sedmeta.algorithms.losses import boundary_weights, near_boundaries
from sedmeta.audio.overlays import laid_over
from sedmeta.core.batches import MixedClips
from sedmeta.core.errors import require, require_at_least
from sedmeta.core.module_config import RecordsArguments
from sedmeta.ops.ranks import sum_over_ranks

_SMOOTHING_STEPS = 5


class Lesson(NamedTuple):
    """Frame targets for a batch's weak and unlabelled clips, and how much each counts."""

    targets: Tensor  # (clips, steps, classes)
    weights: Tensor  # the same


class SelfTraining(RecordsArguments, nn.Module):
    """The teacher labels the frames of weak and unlabelled clips, in place of consistency.

    Args:
        start: The share of the run that is spent on the labelled clips first.
        weight: Of the frame loss on the teacher's labels.
        pseudo_labels: Give hard labels, by each class's estimated share of the unlabelled clips.
            Otherwise the targets are the teacher's scores, which need weak labels not to collapse.
        mixing: Lay a strong clip's events over each unlabelled clip, and the lulls of unlabelled
            clips under the strong ones.
    """

    def __init__(
        self,
        start: float = 0.35,
        weight: float = 1.0,
        pseudo_labels: bool = True,
        mixing: bool = True,
    ) -> None:
        super().__init__()
        require(0 < start < 1, f"self_training.start must lie above 0 and below 1, not {start}.")
        require_at_least(0, **{"self_training.weight": weight})
        self.start, self.weight = start, weight
        self.pseudo_labels, self.mixing = pseudo_labels, mixing

    def size_to(self, classes: int) -> None:
        """Start afresh, with this many classes."""
        self.shares = ClassShares(classes)

    def counts(self, scores: Tensor, batch: MixedClips) -> Tensor:
        """For `shares`, of all ranks, from the teacher's `scores` `(clips, steps, classes)`."""
        strong, _, unlabelled = batch.split(_smoothed(scores).amax(1))
        tags = batch.frame_targets.amax(1)
        return sum_over_ranks(self.shares.count(unlabelled, strong, tags >= 0.5, tags == 0))

    def teach(
        self, scores: Tensor, batch: MixedClips, boundary_weight: float = 1.0
    ) -> tuple[MixedClips, Lesson]:
        """The batch as the student hears it, and its lesson, from those same `scores`."""
        taught = slice(len(batch.frame_targets), None)
        targets, weights = scores[taught], torch.ones_like(scores[taught])
        if self.pseudo_labels:
            positive, negative = self.shares.sort(batch.split(_smoothed(scores).amax(1))[2])
            held = torch.cat([batch.clip_targets, positive.to(scores)])
            steady = _median_of_three(scores[taught])
            targets = (steady > steady.amax(1, keepdim=True) / 2) * held[:, None]
            weights[len(batch.clip_targets) :] = (positive | negative)[:, None]
            # A student that learnt the teacher's boundaries would push them ever outwards.
            weights = weights * (1 - near_boundaries(targets, 1))
        if len(batch.overlay_decibels):
            batch, events = _with_overlays(batch)
            # An overlay's events are certain, whatever the teacher says of the clip below.
            targets, weights = targets.maximum(events), weights.masked_fill(events > 0, 1)
            weights = weights * boundary_weights(events, boundary_weight)
        return batch, Lesson(targets, weights)


def _smoothed(scores: Tensor) -> Tensor:
    reach = _SMOOTHING_STEPS // 2
    padded = F.pad(scores.mT, (reach, reach), "replicate")
    return F.avg_pool1d(padded, _SMOOTHING_STEPS, 1).mT


def _median_of_three(scores: Tensor) -> Tensor:
    padded = F.pad(scores.mT, (1, 1), "replicate").mT
    before, after = padded[:, :-2], padded[:, 2:]
    return scores.clamp(before.minimum(after), before.maximum(after))


def _with_overlays(batch: MixedClips) -> tuple[MixedClips, Tensor]:
    """The mixed batch, and the overlays' events `(weak and unlabelled clips, steps, classes)`."""
    first = len(batch.features) - len(batch.overlay_decibels)
    below = batch.clips(slice(first, None))
    mixed = laid_over(below, batch.overlays, batch.overlay_decibels, events_only=True)
    events = F.pad(batch.overlays.frame_targets, (0, 0, 0, 0, len(batch.clip_targets), 0))
    batch = batch._replace(
        features=torch.cat([batch.features[:first], mixed.features]),
        embeddings=torch.cat([batch.embeddings[:first], mixed.embeddings]),
    )
    return batch, events
