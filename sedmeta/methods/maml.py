"""MAML. With the minimum-norm task weighting it is MAML-GB, and with curvature Meta-Curvature."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from sedmeta.algorithms.curvature import Curvature
from sedmeta.algorithms.inner_loop import InnerLoop, in_passes
from sedmeta.algorithms.weighting import MinNormWeighting
from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.pooling import MeanMaxPooling
from sedmeta.core.batches import DataSummary, Episodes
from sedmeta.core.errors import require, require_at_least, require_fraction
from sedmeta.core.module_config import records_arguments
from sedmeta.heads.classifier import EpisodeClassifier
from sedmeta.methods.few_shot import FewShotMethod, Scorer
from sedmeta.ops.cuda_graph import GraphedStep
from sedmeta.ops.precision import full_precision
from sedmeta.ops.ranks import gather_rows
from sedmeta.ops.tape import Tape

# Input values in one pass: on a CPU what keeps the maps in cache, on a GPU what fits in 4 GB.
_VALUES_PER_PASS = {"cpu": 420_000, "cuda": 5_100_000}


class MAML(FewShotMethod):
    """Learns initial weights from which a few SGD steps fit a new task.

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: By default the paper's log-mel spectrogram.
        pooling: From the backbone's steps to one vector. By default their mean plus maximum.
        weighting: From the tasks' gradients and losses to their weights. By default MGDA's.
        inner_steps: SGD steps on the support set.
        inner_rate: Their size.
        second_order: Differentiate through the inner steps.
        curvature: Also learn how to reshape the inner gradients: Meta-Curvature.
        label_smoothing: The share of the target that goes to the wrong classes.
        dropout: Before the head's batch norm.
        learning_rate: Adam's, which decays along a cosine.
        max_tasks_per_pass: Lower it if a large backbone runs out of memory.
    """

    @records_arguments
    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        pooling: nn.Module | None = None,
        weighting: nn.Module | None = None,
        inner_steps: int = 8,
        inner_rate: float = 0.4,
        second_order: bool = False,
        curvature: bool = False,
        label_smoothing: float = 0.1,
        dropout: float = 0.3,
        learning_rate: float = 1e-3,
        max_tasks_per_pass: int | None = None,
    ) -> None:
        super().__init__(frontend, learning_rate)
        require_at_least(0, inner_steps=inner_steps, inner_rate=inner_rate)
        require_at_least(1, max_tasks_per_pass=max_tasks_per_pass)
        require_fraction(label_smoothing=label_smoothing, dropout=dropout)
        self.parts = (backbone, pooling or MeanMaxPooling())
        self.weighting = weighting or MinNormWeighting()
        self.inner_steps, self.inner_rate, self.second_order = inner_steps, inner_rate, second_order
        self.label_smoothing, self.dropout = label_smoothing, dropout
        self.learns_curvature = curvature
        self.max_tasks_per_pass = max_tasks_per_pass
        self.graphed: GraphedStep | None = None

    def size_to(self, summary: DataSummary) -> None:
        super().size_to(summary)
        backbone, pooling = self.parts
        width = self.try_backbone(backbone).width
        self.classifier = EpisodeClassifier(backbone, pooling, width, summary.outputs, self.dropout)
        shapes = {
            name: p.shape for name, p in self.classifier.named_parameters() if p.requires_grad
        }
        self.curvature = Curvature(shapes) if self.learns_curvature else None
        self.inner_loop = InnerLoop(
            self.classifier, self.inner_steps, self.inner_rate, self.label_smoothing, self.curvature
        )
        trial = self.network_input(self.silent_features().expand(2, -1, -1))
        self.tasks_share_passes = self.classifier.survives_vmap(trial)
        require(
            not any(parameter.requires_grad for parameter in self.weighting.parameters()),
            "A task weighting cannot have trainable parameters: no gradient reaches them.",
        )

    def tasks_per_pass(self, support: Tensor, second_order: bool = False) -> int:
        # On a CPU, vmap's grouped convolutions lose to one task after another.
        if not (self.classifier.is_task_batched or (support.is_cuda and self.tasks_share_passes)):
            return 1
        values = support[0].numel() * (self.inner_steps + 1 if second_order else 1)
        fitting = max(1, _VALUES_PER_PASS["cuda" if support.is_cuda else "cpu"] // values)
        return min(fitting, self.max_tasks_per_pass or fitting)

    def meta_gradients(
        self, support: Tensor, support_labels: Tensor, query: Tensor, query_labels: Tensor
    ) -> Sequence[Tensor]:
        """Each task's gradient `(tasks, parameters)`, loss and accuracy, from stored features."""

        def one_pass(support: Tensor, query: Tensor) -> Sequence[Tensor]:
            support, query = self.network_input(support), self.network_input(query)
            return self.inner_loop.meta_gradients(
                support, support_labels, query, query_labels, self.second_order
            )

        return in_passes(one_pass, self.tasks_per_pass(support, self.second_order), support, query)

    def on_train_start(self) -> None:
        super().on_train_start()
        if self.device.type == "cuda" and getattr(self.classifier.backbone, "capturable", False):
            self.graphed = GraphedStep(self.meta_gradients)

    def on_train_end(self) -> None:
        self.graphed = None

    def training_step(self, batch: Episodes) -> None:
        step: Callable[..., Sequence[Tensor]] = self.graphed or self.meta_gradients
        own = step(batch.support, batch.support_labels, batch.query, batch.query_labels)
        gradients, losses, accuracies = (gather_rows(rows, batch.total_tasks) for rows in own)
        with full_precision(self.device):
            weights = self.weighting(gradients, losses)
            self.take_step(self.trainable, weights @ gradients)
        if self.report_is_due:
            values = {
                "train/acc": accuracies.mean(),
                "train/effective_tasks": 1 / weights.square().sum(),
            }
            for name, per_task in {"task_weight": weights, "task_loss": losses}.items():
                values |= {f"{name}/{task}": value for task, value in enumerate(per_task.cpu())}
            self.report_training(losses.mean(), values)

    def adapt(self, support: Tensor, labels: Tensor, ways: int) -> Scorer:
        classifier, statistics = self.classifier, Tape()
        # Lightning evaluates in inference mode, whose tensors autograd refuses until cloned.
        with torch.inference_mode(False), torch.enable_grad():
            prepared, labels = (
                classifier.prepare(self.network_input(support.clone())),
                labels.clone(),
            )
            weights = self.inner_loop.initial_weights(len(support))
            if ways != classifier.linear.out_features:
                weights = self.inner_loop.with_prototype_head(weights, prepared, labels, ways)
            adapted = self.inner_loop.adapt(weights, prepared, labels)
            with torch.no_grad(), statistics.recording():
                classifier(adapted, prepared)

        @torch.no_grad()
        def score(query: Tensor, transductive: bool = False) -> Tensor:
            with nullcontext() if transductive else statistics.replaying():
                return classifier(adapted, classifier.prepare(self.network_input(query)))

        return score

    def score_episodes(self, batch: Episodes) -> Sequence[Tensor]:
        def one_pass(support: Tensor, query: Tensor) -> list[Tensor]:
            score = self.adapt(support, batch.support_labels, batch.ways)
            return [score(query), score(query, transductive=True)]

        # So that a test repeats its figures on a GPU too.
        with torch.backends.cudnn.flags(enabled=True, deterministic=self.trainer.testing):
            return in_passes(
                one_pass, self.tasks_per_pass(batch.support), batch.support, batch.query
            )
