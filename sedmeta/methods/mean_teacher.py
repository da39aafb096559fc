"""Meta Mean Teacher. Its two switches also give Meta, Mean Teacher and supervised training."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Literal

import torch
from lightning import Callback
from torch import Tensor, nn

from sedmeta.algorithms.meta_gradient import FlatNetwork
from sedmeta.algorithms.teacher_step import LOSS_NAMES, TeacherStep
from sedmeta.audio.frontend import FrontEnd
from sedmeta.callbacks.teacher import TeacherEMA
from sedmeta.core.batches import DataSummary, MixedClips
from sedmeta.core.errors import require, require_at_least, require_fraction
from sedmeta.core.module_config import records_arguments
from sedmeta.heads.detector import Detector, has_clip_token
from sedmeta.methods.detection import DetectionMethod
from sedmeta.ops.compiler import has_triton
from sedmeta.ops.cuda_graph import GraphedStep
from sedmeta.ops.ranks import world_size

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
        optimizer: Its kind.
        learning_rate: Before the ramp and the cuts.
        rate_cuts: The steps at which the learning rate is cut.
        rate_cut_factor: What each cut multiplies it by.
        gradient_clip: The largest norm of the gradient.
        dropout: Before the head.
        median_seconds: The median filter's length, and the centre of the lengths tried in tuning.
        boxes: Form change-point bounding boxes, in place of the median filter.
        tune: Choose each class's threshold and smoothing on validation.
        compile: Compile the built-in backbones' convolutions. By default in long runs on a GPU,
            if there is a compiler.
    """

    @records_arguments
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
        optimizer: Literal["adam", "radam"] = "radam",
        learning_rate: float = 1e-3,
        rate_cuts: Sequence[int] = (),
        rate_cut_factor: float = 0.1,
        gradient_clip: float | None = None,
        dropout: float = 0.5,
        median_seconds: float = 0.45,
        boxes: bool = False,
        tune: bool = True,
        compile: bool | None = None,
    ) -> None:
        super().__init__(frontend, median_seconds, boxes, tune)
        require_at_least(
            0, inner_rate=inner_rate, learning_rate=learning_rate, gradient_clip=gradient_clip
        )
        require_at_least(
            0, strong_weight=strong_weight, weak_weight=weak_weight, median_seconds=median_seconds
        )
        require_at_least(
            0, strong_clip_weight=strong_clip_weight, consistency_weight=consistency_weight
        )
        require_fraction(ramp=ramp, ema_decay=ema_decay, rate_cut_factor=rate_cut_factor)
        self.parts = (backbone,)
        self.meta, self.consistency, self.second_order = meta, consistency, second_order
        self.inner_rate, self.joint_pass = inner_rate, joint_pass
        self.loss_weights = strong_weight, weak_weight, strong_clip_weight
        self.consistency_weight, self.ema_decay = consistency_weight, ema_decay
        self.ramp, self.ramp_learning_rate = ramp, ramp_learning_rate
        self.optimizer, self.learning_rate, self.gradient_clip = (
            optimizer,
            learning_rate,
            gradient_clip,
        )
        self.rate_cuts, self.rate_cut_factor = rate_cuts, rate_cut_factor
        self.dropout, self.wants_compiling = dropout, compile
        self.graphed: GraphedStep | None = None

    def size_to(self, summary: DataSummary) -> None:
        super().size_to(summary)
        (backbone,) = self.parts
        steps, width = self.try_backbone(backbone)
        steps -= has_clip_token(backbone)
        require(
            steps > 1,
            "Detection needs a backbone that keeps a time axis, and this one gives a single step.",
        )
        self.networks = nn.ModuleDict(
            {"student": Detector(backbone, width, summary.outputs, self.dropout)}
        )
        if self.consistency:
            self.networks["teacher"] = copy.deepcopy(self.networks["student"]).requires_grad_(False)
        self.set_up_decoding(steps)

    def configure_callbacks(self) -> list[Callback]:
        return [TeacherEMA(self.ema_decay)] if self.consistency else []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if self.optimizer == "adam":
            return torch.optim.Adam(self.trainable, self.learning_rate, fused=True)
        return torch.optim.RAdam(self.trainable, self.learning_rate, foreach=True)

    def ramp_at(self, step: int) -> float:
        length = self.ramp * self.total_steps
        return math.exp(-5 * (1 - step / length) ** 2) if step < length else 1.0

    def learning_rate_at(self, step: int) -> float:
        cuts = sum(step >= cut for cut in self.rate_cuts)
        warmth = self.ramp_at(step + 1) if self.ramp_learning_rate else 1
        return self.learning_rate * self.rate_cut_factor**cuts * warmth

    def make_step(self, compiled: bool = False) -> TeacherStep:
        student = self.networks["student"]
        names = [name for name, parameter in student.named_parameters() if parameter.requires_grad]
        flat = {
            role: FlatNetwork(network, names, compiled) for role, network in self.networks.items()
        }
        return TeacherStep(
            flat["student"],
            flat.get("teacher"),
            self.meta,
            self.second_order,
            not getattr(student.backbone, "smooth", False),
            self.joint_pass,
            self.inner_rate,
            *self.loss_weights,
        )

    def on_train_start(self) -> None:
        super().on_train_start()
        compiled = self.wants_compiling
        if compiled is None:
            compiled = self.total_steps >= _STEPS_THAT_REPAY_COMPILING and has_triton(self.device)
        self.teacher_step = self.make_step(compiled)
        # Ranks meet within the step, at every batch norm, and gloo cannot be captured.
        if (
            self.device.type == "cuda"
            and world_size() == 1
            and getattr(self.parts[0], "capturable", False)
        ):
            self.graphed = GraphedStep(self._gradient)

    def on_train_end(self) -> None:
        self.graphed = None

    def _gradient(
        self,
        features: Tensor,
        frame_targets: Tensor,
        clip_targets: Tensor,
        gains: Tensor,
        weight: Tensor,
    ) -> Sequence[Tensor]:
        views = [self.network_input(features + gain) for gain in gains] or [
            self.network_input(features)
        ]
        targets = frame_targets.to(self.dtype), clip_targets.to(self.dtype)
        gradient, losses = self.teacher_step(
            MixedClips(views[0], *targets, self.totals), weight, views[-1]
        )
        if self.gradient_clip:
            gradient = gradient * (self.gradient_clip / (gradient.norm() + 1e-6)).clamp(max=1)
        return gradient, losses

    def training_step(self, batch: MixedClips) -> None:
        self.totals = batch.totals
        require(
            self.joint_pass or any(batch.totals[1:]),
            "Without weak or unlabelled clips there is no outer pass. Use --model.joint_pass true.",
        )
        weight = self.consistency_weight * self.ramp_at(self.global_step + 1)
        step: Callable[..., Sequence[Tensor]] = self.graphed or self._gradient
        gradient, losses = step(*batch[:3], batch.gains, self.trainable[0].new_full((), weight))
        self.take_step(self.trainable, gradient)
        if self.report_is_due:
            total = (
                self.loss_weights[0] * losses[0]
                + self.loss_weights[1] * losses[1]
                + weight * losses[2]
            )
            named = {
                f"train/{name}_loss": loss for name, loss in zip(LOSS_NAMES, losses, strict=True)
            }
            self.report_training(total, {**named, "train/consistency_weight": weight})
