"""The built-in losses, and how a user's own take their place."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.ops.precision import full_precision

_SMALLEST = 1e-7  # of a probability
_BOUNDARY_STEPS = 2


def per_clip(loss: nn.Module, outputs: Tensor, targets: Tensor) -> Tensor:
    """`(clips,)`, from a `loss` that gives a value for each element, for each clip, or for all."""
    if not len(outputs):
        return outputs.flatten()
    if getattr(loss, "reduction", None) == "mean":
        loss = copy.copy(loss)
        vars(loss)["reduction"] = "none"
    with full_precision(outputs.device):
        errors = loss(outputs, targets)
        if errors.dim() == 0:  # ranks and tasks need each clip's part
            pairs = zip(outputs.split(1), targets.split(1), strict=True)
            errors = torch.stack([loss(*pair) for pair in pairs])
    return errors.reshape(len(outputs), -1).mean(1)


def class_errors(logits: Tensor, targets: Tensor, loss: nn.Module | None = None) -> Tensor:
    """`(tasks, clips)`, from logits `(tasks, clips, ways)` and the classes' shares of each clip.

    By default the cross-entropy.
    """
    if loss is None:
        return -(targets * logits.log_softmax(-1)).sum(-1)
    errors = per_clip(loss, logits.flatten(0, 1), targets.expand_as(logits).flatten(0, 1))
    return errors.view(logits.shape[:2])


def _without_unlabelled(outputs: Tensor, targets: Tensor, absent: float) -> tuple[Tensor, Tensor]:
    """Where a target is NaN, a sure and right "absent", which has neither error nor gradient."""
    unknown = targets.isnan()
    return outputs.masked_fill(unknown, absent), targets.masked_fill(unknown, 0)


def frame_errors(logits: Tensor, targets: Tensor, loss: nn.Module | None = None) -> Tensor:
    """`(clips, ...)`, from `(clips, steps, classes)`. By default the binary cross-entropy."""
    logits, targets = _without_unlabelled(logits, targets, -30)
    if loss is None:
        return F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return per_clip(loss, logits, targets)


def near_boundaries(targets: Tensor, reach: int) -> Tensor:
    """How much the targets `(clips, steps, classes)` change within `reach` steps of each."""
    known = targets.nan_to_num().mT
    highest, lowest = (F.max_pool1d(own, 2 * reach + 1, 1, reach) for own in (known, -known))
    return (highest + lowest).mT


def boundary_weights(targets: Tensor, weight: float) -> Tensor:
    """`weight` around onsets and offsets, which long events' other frames would drown; else 1."""
    return 1 + (weight - 1) * near_boundaries(targets, _BOUNDARY_STEPS)


def tag_errors(probabilities: Tensor, targets: Tensor, loss: nn.Module | None = None) -> Tensor:
    """`(clips, ...)`, from `(clips, classes)`. By default the binary cross-entropy."""
    probabilities, targets = _without_unlabelled(probabilities, targets, 0)
    bounded = probabilities.clamp(_SMALLEST, 1 - _SMALLEST)
    if loss is None:  # PyTorch's own aborts on NaN, and refuses to run under autocast
        return -(targets * bounded.log() + (1 - targets) * (-bounded).log1p())
    return per_clip(loss, bounded.logit(), targets)


def consistency_errors(student: Tensor, teacher: Tensor, loss: nn.Module | None = None) -> Tensor:
    """`(clips, ...)`, from the two networks' probabilities. By default the squared difference."""
    return (student - teacher).square() if loss is None else per_clip(loss, student, teacher)
