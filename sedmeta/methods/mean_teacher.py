"""Meta Mean Teacher. Its two switches also give Meta, Mean Teacher and supervised training."""

import dataclasses
import logging
import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from sedmeta.algorithms.meta_gradient import FlatNetwork
from sedmeta.algorithms.schedules import adam_rates, gaussian_ramp
from sedmeta.algorithms.self_training import SelfTraining
from sedmeta.algorithms.teacher_step import TeacherStep
from sedmeta.audio.frontend import FrontEnd, LogMel
from sedmeta.backbones.contract import evaluating
from sedmeta.checkpoints.reading import Checkpoint
from sedmeta.core.batches import DataSummary, MixedClips
from sedmeta.core.errors import require, require_at_least, require_fraction
from sedmeta.methods.base import Gradient
from sedmeta.methods.detection import DetectionMethod
from sedmeta.methods.detector_kernels import (
    STEPS_THAT_REPAY_COMPILING,
    checked_kernels,
    is_compilable,
)
from sedmeta.methods.optimization import OptimizerChoice
from sedmeta.models.detection import TeacherModel
from sedmeta.models.parts import require_no_weights
from sedmeta.ops.batch_norm import norms_per_rank
from sedmeta.ops.cuda_graph import GraphedStep
from sedmeta.ops.operations import PLAIN_KERNELS, Kernels, SharedOperations
from sedmeta.ops.ranks import world_size

log = logging.getLogger(__name__)

_CLIPS_THAT_A_GPU_TAKES_AT_ONCE = 24  # so sharing them out would save less than the waits cost
_LISTENING_STEPS = 64


class MetaMeanTeacher(TeacherModel, DetectionMethod):
    """Learns from strongly labelled, weakly labelled and unlabelled clips.

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: From waveforms to the backbone's features.
        meta: Take the outer losses after a temporary SGD step on the strong clips.
        consistency: Hold the student's outputs to a teacher's.
        second_order: Differentiate through that step.
        inner_rate: Its size; or adam, for the optimiser's present rate for each weight.
        joint_pass: Pass all clips through the adapted network together, and take the strong loss
            there too. Otherwise batch norm sees the strong clips apart, as the paper has it.
        strong_weight: Of the frame loss on strong clips: the paper's b.
        weak_weight: Of the clip loss on weak clips: the paper's 1 - b.
        strong_clip_weight: Of a clip loss on strong clips, relative to their frame loss.
        consistency_weight: Its value at the end of the ramp.
        ramp: The share of the run over which the consistency weight rises.
        ramp_learning_rate: The learning rate follows the ramp too.
        ema_decay: The most of itself that the teacher keeps at a step.
        optimizer: Any of torch's kind, or adam or radam.
        rate_cuts: The steps at which the learning rate is cut. None for a cosine decay.
        rate_cut_factor: What each cut multiplies it by.
        consistency_loss: From the student's and the teacher's probabilities, in place of their
            squared difference.
        self_training: Learn from the teacher's labels, in place of consistency. By default where
            there are unlabelled clips and no weak ones, as consistency then ends in silence.
        compile: Compile the built-in backbones' convolutions. By default in long runs on a GPU,
            if there is a compiler.
        boundary_weight: Of the frames around a labelled onset or offset, where others weigh 1.
        batch_norm: With `per_rank`, each rank's sees only its own clips. Ranks then meet less
            often, but the result depends on their number.
    """

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd,
        meta: bool = True,
        consistency: bool = True,
        second_order: bool = True,
        inner_rate: float | Literal["adam"] = 0.001,
        joint_pass: bool = True,
        strong_weight: float = 1.0,
        weak_weight: float = 1.0,
        strong_clip_weight: float = 0.0,
        consistency_weight: float = 2.0,
        ramp: float = 0.25,
        ramp_learning_rate: bool = False,
        ema_decay: float = 0.999,
        optimizer: OptimizerChoice = "radam",
        *,
        rate_cuts: Sequence[int] | None = (),
        rate_cut_factor: float = 0.1,
        consistency_loss: nn.Module | None = None,
        self_training: SelfTraining | bool | None = None,
        compile: bool | None = None,
        boundary_weight: float = 1.0,
        batch_norm: Literal["shared", "per_rank"] = "shared",
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, consistency=consistency, optimizer=optimizer, **kwargs)
        require_at_least(0, inner_rate=None if inner_rate == "adam" else inner_rate)
        require_at_least(0, consistency_weight=consistency_weight)
        require_at_least(0, strong_weight=strong_weight, weak_weight=weak_weight)
        require_at_least(0, strong_clip_weight=strong_clip_weight, boundary_weight=boundary_weight)
        require_fraction(ramp=ramp, ema_decay=ema_decay, rate_cut_factor=rate_cut_factor)
        require_no_weights(consistency_loss=consistency_loss)
        require(consistency or consistency_loss is None, "consistency_loss needs consistency.")
        if self_training and not consistency:
            log.info("Without consistency there is no teacher, and so no self_training.")
        require(not (self_training and consistency_loss), "self_training has no consistency_loss.")
        if self.supervised_loss is not None and boundary_weight != 1:
            log.info("supervised_loss takes the place of boundary_weight.")
            boundary_weight = 1.0
        if compile and not is_compilable(backbone):
            log.info(f"Only the built-in backbones are compiled, not {type(backbone).__name__}.")
        if self.optimization.scheduler and (rate_cuts or ramp_learning_rate):
            log.info("The scheduler takes the place of rate_cuts and ramp_learning_rate.")
        self.meta, self.second_order = meta, second_order
        self.inner_rate, self.joint_pass, self.uses_unlabelled = inner_rate, joint_pass, consistency
        self.loss_weights = strong_weight, weak_weight, strong_clip_weight
        self.consistency_weight, self.consistency_loss = consistency_weight, consistency_loss
        self.ramp, self.ramp_learning_rate, self.ema_decay = ramp, ramp_learning_rate, ema_decay
        self.rate_cuts, self.rate_cut_factor = rate_cuts, rate_cut_factor
        self.wants_compiling, self.always_self_trains = compile, bool(self_training)
        own = SelfTraining() if self_training in (True, None) else self_training
        self.self_training = own if consistency and isinstance(own, SelfTraining) else None
        self.boundary_weight, self.is_per_rank = boundary_weight, batch_norm == "per_rank"
        self.graphed: GraphedStep | None = None
        self.trains_itself = self.is_taught = False  # in this run, and at this step

    def _self_training_for(self, totals: tuple[int, int, int]) -> SelfTraining | None:
        is_needed = totals[2] and not totals[1]
        return self.self_training if self.always_self_trains or is_needed else None

    def mixes(self, totals: tuple[int, int, int]) -> bool:
        """Whether its batches need backgrounds and overlays. Those are added as decibels."""
        own = self._self_training_for(totals)
        return bool(own and own.mixing and totals[2] and isinstance(self.frontend, LogMel))

    def build_head(self, summary: DataSummary, width: int) -> None:
        """Self-training keeps a share for each class."""
        super().build_head(summary, width)
        if self.self_training:
            self.self_training.size_to(summary.outputs)

    def warm_start(self, run: str | Path) -> None:
        """Take the weights that fit, for student and teacher alike."""
        super().warm_start(run)
        self._copy_the_teacher()

    def ramp_at(self, step: int) -> float:
        """The share of `consistency_weight` that a step has."""
        return gaussian_ramp(step, self.ramp * self.total_steps)

    def rate_factor(self, step: int) -> float:
        """The cuts so far or the cosine and, if the rate follows it, the ramp."""
        ramp = self.ramp_at(step + 1) if self.ramp_learning_rate else 1
        if self.rate_cuts is None:
            return super().rate_factor(step) * ramp
        return self.rate_cut_factor ** sum(step >= cut for cut in self.rate_cuts) * ramp

    def make_step(self, kernels: Kernels = PLAIN_KERNELS) -> TeacherStep:
        """The gradient as a function of a batch, for the parameters that are trainable now."""
        names = [name for name, p in self.student.named_parameters() if p.requires_grad]
        flat = {role: FlatNetwork(own, names, kernels) for role, own in self.networks.items()}
        return TeacherStep(
            flat["student"],
            None if self.trains_itself else flat.get("teacher"),
            self.meta,
            self.second_order,
            not getattr(self.backbone, "smooth", False),
            self.joint_pass,
            0.0 if self.inner_rate == "adam" else self.inner_rate,
            *self.loss_weights,
            self.supervised_loss,
            self.consistency_loss,
            self.boundary_weight,
        )

    def prepare_step(self) -> None:
        """Give the teacher's layers the student's modes and, on a GPU, start a new graph."""
        for network in self.networks.values():
            for layer, own in zip(network.modules(), self.student.modules(), strict=True):
                layer.training = own.training
        self.graphed = None
        if self.device.type == "cuda" and self.may_capture:
            self.graphed = GraphedStep(self._gradient, self.networks, self.fast_paths)

    def forget_step(self) -> None:
        """Free the graph."""
        super().forget_step()
        self.graphed = None

    def gradient(self, batch: MixedClips) -> Gradient:
        """Of the supervised losses and the teacher's, through the temporary step."""
        require(
            self.joint_pass or any(batch.totals[1:]),
            "Without weak or unlabelled clips there is no outer pass. Use --model.joint_pass true.",
        )
        parameters = [p for p in self.student.parameters() if p.requires_grad]
        weight = self.consistency_weight * self.ramp_at(self.global_step + 1)
        own = self._self_training_for(batch.totals)
        self.trains_itself = own is not None
        if own:
            batch, weight = self._follow_phase(own, batch), own.weight
        self.totals, rates = batch.totals, parameters[0].new_zeros(0)
        if self.inner_rate == "adam" and self.meta:
            rates = adam_rates(self.trainer.optimizers[0], parameters)
        tensors, self.layout = tree_flatten(batch._replace(totals=()))  # type: ignore[arg-type]
        step: Callable[..., Sequence[Tensor]] = self.graphed or self._gradient
        require(
            not self.is_per_rank or batch.totals[0] >= world_size(),
            "batch_norm per_rank needs a strong clip for each rank.",
        )
        with norms_per_rank(self.networks) if self.is_per_rank else nullcontext():
            flat, losses, *counts = step(parameters[0].new_full((), weight), rates, *tensors)
        strong, weak, taught = losses
        total = self.loss_weights[0] * strong + self.loss_weights[1] * weak + weight * taught
        logged = {"strong_loss": strong, "weak_loss": weak}
        if not own:
            logged |= {"consistency_loss": taught, "consistency_weight": weight}
        elif counts:
            own.shares.update(counts[0], is_untaught=False)
            logged |= {"self_training_loss": taught}
        return Gradient(parameters, flat, total, {f"train/{k}": v for k, v in logged.items()})

    def _follow_phase(self, own: SelfTraining, batch: MixedClips) -> MixedClips:
        """Until its start the student hears no unlabelled clips, and the teacher only listens."""
        if self.batches_completed == 0 and not self.always_self_trains:
            log.info(
                "There are no weak labels, without which consistency ends in silence. The teacher "
                "labels the unlabelled clips instead; --model.self_training false stops that."
            )
        if self.batches_completed == 0 and own.mixing and not isinstance(self.frontend, LogMel):
            log.info("Clips are not mixed, as that needs the front end LogMel.")
        steps_left = math.ceil(own.start * self.total_steps) - self.global_step
        if self.is_taught != (is_taught := steps_left <= 0 and any(batch.totals[1:])):
            self.is_taught = is_taught
            self.fast_paths.check_again()
            self.prepare_step()
        if 0 < steps_left <= _LISTENING_STEPS and batch.totals[2]:
            own.shares.update(own.counts(self._teacher_scores(batch), batch), is_untaught=True)
        return batch if is_taught else batch.without_unlabelled()

    @torch.no_grad()
    def _teacher_scores(self, batch: MixedClips) -> Tensor:
        with evaluating(teacher := self.networks["teacher"]), SharedOperations():
            return teacher(self.network_input(batch.features), batch.embeddings).frames

    def _gradient(self, weight: Tensor, rates: Tensor, *tensors: Tensor) -> Sequence[Tensor]:
        batch = tree_unflatten([own.to(self.dtype) for own in tensors], self.layout)
        batch, counts = batch._replace(totals=self.totals), []
        changes: dict[str, Any] = {}
        if self.trains_itself and self.is_taught and self.self_training:
            scores = self._teacher_scores(batch)
            counts = [self.self_training.counts(scores, batch)]
            batch, changes["lesson"] = self.self_training.teach(scores, batch, self.boundary_weight)
        if len(rates):
            changes["inner_rate"] = rates
        if not any(self.totals[1:]):
            changes["joint_pass"] = True
        heard = [batch.features + gains for gains in batch.gains[: 2 - self.trains_itself]]
        views = [self.network_input(own) for own in heard or [batch.features]]

        if world_size() > 1 and self.device.type == "cuda" and not self.is_per_rank:
            changes["whole_inner_batch"] = self.totals[0] <= _CLIPS_THAT_A_GPU_TAKES_AT_ONCE

        def run(kernels: Kernels) -> Sequence[Tensor]:
            step = dataclasses.replace(self.make_step(kernels), **changes)
            return step(batch._replace(features=views[0]), weight, views[-1])

        insists, is_long = self.wants_compiling, self.total_steps >= STEPS_THAT_REPAY_COMPILING
        compiles = is_long if insists is None else insists
        kernels = checked_kernels(run, self.networks, self.fast_paths, compiles, bool(insists))
        return *run(kernels), *counts

    @torch.no_grad()
    def after_optimizer_step(self) -> None:
        """Move the teacher towards the student. Its decay follows from the step alone."""
        if self.consistency:
            decay = min(1 - 1 / (self.global_step + 1), self.ema_decay)
            teacher, student = (self._averaged(self.networks[r]) for r in ("teacher", "student"))
            torch._foreach_lerp_(teacher, student, 1 - decay)

    def _averaged(self, network: nn.Module) -> list[Tensor]:
        """A teacher that labels runs in eval mode, so its statistics come from the student too."""
        buffers = network.buffers() if self.trains_itself else ()
        return [*network.parameters(), *filter(Tensor.is_floating_point, buffers)]

    def on_train_end(self) -> None:
        """Say what self-training took the unlabelled audio to hold."""
        if self.is_taught and self.self_training and self.totals[2]:
            log.info(self.self_training.shares.account(self.data_summary.classes))

    def on_load_checkpoint(self, checkpoint: Checkpoint) -> None:
        """A subclass's checkpoint from 0.1.0 has no class shares."""
        super().on_load_checkpoint(checkpoint)
        own = self.self_training.state_dict(prefix="self_training.") if self.self_training else {}
        checkpoint["state_dict"] = own | checkpoint["state_dict"]
