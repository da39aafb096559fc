"""The gradient of Meta Mean Teacher, and of the methods that lack one half of it or both."""

from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sedmeta.algorithms.losses import boundary_weights, consistency_errors, frame_errors, tag_errors
from sedmeta.algorithms.meta_gradient import FlatNetwork, InnerStep, gradient
from sedmeta.algorithms.self_training import Lesson
from sedmeta.core.batches import Clips, MixedClips
from sedmeta.heads.detector import Prediction
from sedmeta.ops.ranks import gather_together, statistics_per_rank, sum_over_ranks, world_size


def _share_of_mean(errors: Tensor, clips: int) -> Tensor:
    """This rank's part of the mean over `clips` clips on all ranks."""
    return errors.sum() / max(1, clips * errors.shape[1:].numel())


@dataclass(frozen=True)
class TeacherStep:
    """The fields are those of `MetaMeanTeacher`.

    The third loss is on the `lesson`, or else the distance to the `teacher`, if there is either.
    """

    student: FlatNetwork
    teacher: FlatNetwork | None
    meta: bool
    second_order: bool
    double_backward: bool
    joint_pass: bool
    inner_rate: float | Tensor  # one for all weights, or one for each
    strong_weight: float
    weak_weight: float
    strong_clip_weight: float
    supervised_loss: nn.Module | None = None
    consistency_loss: nn.Module | None = None
    boundary_weight: float = 1.0
    lesson: Lesson | None = None
    whole_inner_batch: bool = False  # on every rank, so that its passes need no collectives

    def __call__(
        self, batch: MixedClips, consistency_weight: Tensor, teacher_features: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The gradient `(parameters,)` and the strong, weak and third losses, of all ranks.

        The teacher hears `teacher_features`, if the two get different augmentations.
        """
        taught = batch if teacher_features is None else batch._replace(features=teacher_features)
        weights, inner = self.student.weights(), None
        if self.meta or not self.joint_pass:
            inner = self.inner_step(
                self.student, batch, self.meta and self.second_order and self.double_backward
            )
        if inner and self.meta:
            weights = weights - self.inner_rate * inner.gradient

        losses = self._outer_losses(weights.requires_grad_(), batch, taught)
        outer = (
            self.strong_weight * losses[0]
            + self.weak_weight * losses[1]
            + consistency_weight * losses[2]
        )
        total = gradient(outer, weights)
        if inner and self.meta and self.second_order:
            total = total - inner.hessian_times(self.inner_rate * total)
        if inner and not self.joint_pass:
            total, losses[0] = total + self.strong_weight * inner.gradient, inner.loss
        return total, sum_over_ranks(torch.stack(losses).detach())

    def inner_step(
        self, network: FlatNetwork, batch: MixedClips, double_backward: bool
    ) -> InnerStep:
        """The strong loss and its gradient, at the `network`'s own weights."""
        strong = batch.clips(slice(len(batch.frame_targets)))
        strong = strong._replace(frame_targets=batch.frame_targets)
        if self.whole_inner_batch:
            held = {name: own for name, own in strong._asdict().items() if own.dim() > 1}
            whole = gather_together(list(held.values()), batch.totals[0])
            strong = Clips(**dict(zip(held, whole, strict=True)))
        copies = world_size() if self.whole_inner_batch else 1

        def loss(weights: Tensor, second_order: bool) -> Tensor:
            with statistics_per_rank() if self.whole_inner_batch else nullcontext():
                prediction = network(weights, strong[:2], second_order=second_order)
            return self._strong_loss(prediction, strong.frame_targets, batch.totals[0] * copies)

        return InnerStep(loss, network.weights(), double_backward)

    def _strong_loss(self, prediction: Prediction, targets: Tensor, clips: int) -> Tensor:
        errors = frame_errors(
            prediction.frame_logits[: len(targets)], targets, self.supervised_loss
        )
        if self.boundary_weight != 1:
            errors = errors * boundary_weights(targets, self.boundary_weight)
        loss = _share_of_mean(errors, clips)
        if self.strong_clip_weight:
            tags = prediction.clip[: len(targets)]
            errors = tag_errors(tags, targets.amax(1), self.supervised_loss)
            loss = loss + self.strong_clip_weight * _share_of_mean(errors, clips)
        return loss

    def _outer_losses(self, weights: Tensor, batch: MixedClips, taught: MixedClips) -> list[Tensor]:
        strong, zero = len(batch.frame_targets), weights.new_zeros(())
        first_weak, clips = (
            (strong, sum(batch.totals)) if self.joint_pass else (0, sum(batch.totals[1:]))
        )
        targets = self._teacher_prediction(taught) if self.teacher else None
        prediction = self.student(weights, self._outer_clips(batch), update_statistics=True)
        tags = prediction.clip[first_weak : first_weak + len(batch.clip_targets)]
        losses = [
            self._strong_loss(prediction, batch.frame_targets, batch.totals[0])
            if self.joint_pass
            else zero,
            _share_of_mean(
                tag_errors(tags, batch.clip_targets, self.supervised_loss), batch.totals[1]
            ),
        ]
        if self.lesson is not None:
            errors = frame_errors(prediction.frame_logits[first_weak:], self.lesson.targets)
            return [*losses, _share_of_mean(errors * self.lesson.weights, sum(batch.totals[1:]))]
        if targets is None:
            return [*losses, zero]
        frames = consistency_errors(prediction.frames, targets.frames, self.consistency_loss)
        clip = consistency_errors(prediction.clip, targets.clip, self.consistency_loss)
        return [*losses, _share_of_mean(frames, clips) + _share_of_mean(clip, clips)]

    def _outer_clips(self, batch: MixedClips) -> tuple[Tensor, Tensor]:
        return batch.clips(slice(0 if self.joint_pass else len(batch.frame_targets), None))[:2]

    def _teacher_prediction(self, batch: MixedClips) -> Prediction:
        assert self.teacher is not None
        weights = self.teacher.weights()
        if self.meta:
            weights = (
                weights - self.inner_rate * self.inner_step(self.teacher, batch, False).gradient
            )
        with torch.no_grad():
            return self.teacher(weights, self._outer_clips(batch), update_statistics=True)
