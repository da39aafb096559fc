"""Meta Mean Teacher. Its two switches also give Meta, Mean Teacher and supervised training."""

import copy
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from sedmeta.algorithms.meta_gradient import FlatNetwork
from sedmeta.algorithms.schedules import gaussian_ramp
from sedmeta.algorithms.teacher_step import LOSS_NAMES, TeacherStep
from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.conv_stack import ConvStack
from sedmeta.core.batches import DataSummary, MixedClips
from sedmeta.core.errors import require, require_at_least, require_fraction
from sedmeta.methods.base import Gradient
from sedmeta.methods.detection import DetectionMethod
from sedmeta.methods.optimization import OptimizerChoice
from sedmeta.methods.plug_ins import require_no_weights
from sedmeta.ops.compiler import has_triton
from sedmeta.ops.cuda_graph import GraphedStep
from sedmeta.ops.ranks import world_size

log = logging.getLogger(__name__)

_STEPS_THAT_REPAY_COMPILING = 1000


class MetaMeanTeacher(DetectionMethod):
    """Learns from strongly labelled, weakly labelled and unlabelled clips.

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: From waveforms to the backbone's features.
        meta: Take the outer losses after a temporary SGD step on the strong clips.
        consistency: Hold the student's outputs to a teacher's.
        second_order: Differentiate through that step.
        inner_rate: Its size.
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
        rate_cuts: The steps at which the learning rate is cut.
        rate_cut_factor: What each cut multiplies it by.
        consistency_loss: From the student's and the teacher's probabilities, in place of their
            squared difference.
        compile: Compile the built-in backbones' convolutions. By default in long runs on a GPU,
            if there is a compiler.
    """

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd,
        meta: bool = True,
        consistency: bool = True,
        second_order: bool = True,
        inner_rate: float = 0.001,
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
        rate_cuts: Sequence[int] = (),
        rate_cut_factor: float = 0.1,
        consistency_loss: nn.Module | None = None,
        compile: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, optimizer=optimizer, **kwargs)
        require_at_least(0, inner_rate=inner_rate, consistency_weight=consistency_weight)
        require_at_least(0, strong_weight=strong_weight, weak_weight=weak_weight)
        require_at_least(0, strong_clip_weight=strong_clip_weight)
        require_fraction(ramp=ramp, ema_decay=ema_decay, rate_cut_factor=rate_cut_factor)
        require_no_weights(consistency_loss=consistency_loss)
        require(consistency or consistency_loss is None, "consistency_loss needs consistency.")
        if compile and not self._has_compilable_layers:
            log.info(f"Only the built-in backbones are compiled, not {type(backbone).__name__}.")
        if self.optimization.scheduler and (rate_cuts or ramp_learning_rate):
            log.info("The scheduler takes the place of rate_cuts and ramp_learning_rate.")
        self.meta, self.consistency, self.second_order = meta, consistency, second_order
        self.inner_rate, self.joint_pass, self.uses_unlabelled = inner_rate, joint_pass, consistency
        self.loss_weights = strong_weight, weak_weight, strong_clip_weight
        self.consistency_weight, self.consistency_loss = consistency_weight, consistency_loss
        self.ramp, self.ramp_learning_rate, self.ema_decay = ramp, ramp_learning_rate, ema_decay
        self.rate_cuts, self.rate_cut_factor = rate_cuts, rate_cut_factor
        self.wants_compiling = compile
        self.graphed: GraphedStep | None = None

    @property
    def _has_compilable_layers(self) -> bool:
        return any(isinstance(layer, ConvStack) for layer in self.backbone.modules())

    def build_head(self, summary: DataSummary, width: int) -> None:
        """An output for each class, and a teacher that is a copy of the student."""
        super().build_head(summary, width)
        self._copy_the_teacher()

    def warm_start(self, run: str | Path) -> None:
        """Take the weights that fit, for student and teacher alike."""
        super().warm_start(run)
        self._copy_the_teacher()

    def _copy_the_teacher(self) -> None:
        if self.consistency:
            self.networks["teacher"] = copy.deepcopy(self.student).requires_grad_(False)

    def ramp_at(self, step: int) -> float:
        """The share of `consistency_weight` that a step has."""
        return gaussian_ramp(step, self.ramp * self.total_steps)

    def rate_factor(self, step: int) -> float:
        """The cuts so far and, if the rate follows it, the ramp."""
        cuts = sum(step >= cut for cut in self.rate_cuts)
        return self.rate_cut_factor**cuts * (
            self.ramp_at(step + 1) if self.ramp_learning_rate else 1
        )

    def make_step(self, compiled: bool = False) -> TeacherStep:
        """The gradient as a function of a batch, for the parameters that are trainable now."""
        names = [name for name, p in self.student.named_parameters() if p.requires_grad]
        flat = {role: FlatNetwork(own, names, compiled) for role, own in self.networks.items()}
        return TeacherStep(
            flat["student"],
            flat.get("teacher"),
            self.meta,
            self.second_order,
            not getattr(self.backbone, "smooth", False),
            self.joint_pass,
            self.inner_rate,
            *self.loss_weights,
            self.supervised_loss,
            self.consistency_loss,
        )

    def prepare_step(self) -> None:
        """Give the teacher's layers the student's modes and, on a GPU, start a new graph."""
        for network in self.networks.values():
            for layer, own in zip(network.modules(), self.student.modules(), strict=True):
                layer.training = own.training
        self.graphed = None
        # Ranks meet within the step, at every batch norm, and gloo cannot be captured.
        if self.device.type == "cuda" and world_size() == 1 and self.may_capture:
            self.graphed = GraphedStep(self._gradient, self.networks, self.fast_paths)

    def forget_step(self) -> None:
        """Free the graph."""
        super().forget_step()
        self.graphed = None

    def gradient(self, batch: MixedClips) -> Gradient:
        """Of the supervised and the ramped consistency losses, through the temporary step."""
        self.totals = batch.totals
        require(
            self.joint_pass or any(batch.totals[1:]),
            "Without weak or unlabelled clips there is no outer pass. Use --model.joint_pass true.",
        )
        parameters = [p for p in self.student.parameters() if p.requires_grad]
        weight = self.consistency_weight * self.ramp_at(self.global_step + 1)
        step: Callable[..., Sequence[Tensor]] = self.graphed or self._gradient
        flat, losses = step(*batch[:3], batch.gains, parameters[0].new_full((), weight))
        strong, weak, consistency = losses
        total = self.loss_weights[0] * strong + self.loss_weights[1] * weak + weight * consistency
        named = {f"train/{name}_loss": own for name, own in zip(LOSS_NAMES, losses, strict=True)}
        return Gradient(parameters, flat, total, {**named, "train/consistency_weight": weight})

    def _gradient(
        self,
        features: Tensor,
        frame_targets: Tensor,
        clip_targets: Tensor,
        gains: Tensor,
        weight: Tensor,
    ) -> Sequence[Tensor]:
        views = [self.network_input(own) for own in [features + g for g in gains] or [features]]
        targets = frame_targets.to(self.dtype), clip_targets.to(self.dtype)

        def run(compiled: bool) -> Sequence[Tensor]:
            batch = MixedClips(views[0], *targets, self.totals)
            return self.make_step(compiled)(batch, weight, views[-1])

        wanted = self.wants_compiling
        if wanted is None:
            wanted = self.total_steps >= _STEPS_THAT_REPAY_COMPILING
        available = self.wants_compiling or has_triton(self.device)
        applies = wanted and self._has_compilable_layers
        return run(applies and self.fast_paths.check("compile", run, self.networks, available))

    @torch.no_grad()
    def after_optimizer_step(self) -> None:
        """Move the teacher towards the student. Its decay follows from the step alone."""
        if self.consistency:
            decay = min(1 - 1 / (self.global_step + 1), self.ema_decay)
            teacher, student = (list(self.networks[r].parameters()) for r in ("teacher", "student"))
            torch._foreach_lerp_(teacher, student, 1 - decay)  # type: ignore[arg-type]
