"""MAML. With the minimum-norm task weighting it is MAML-GB, and with curvature Meta-Curvature."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from sedmeta.algorithms.inner_loop import in_passes
from sedmeta.algorithms.trials import vmap_trial
from sedmeta.backbones.contract import evaluating
from sedmeta.backbones.modes import norm_layers
from sedmeta.core.batches import Episodes
from sedmeta.core.errors import require
from sedmeta.heads.classifier import Pooled
from sedmeta.methods.base import Gradient
from sedmeta.methods.few_shot import FewShotMethod
from sedmeta.models.known_clips import in_small_passes
from sedmeta.models.maml import MAMLModel
from sedmeta.ops.cuda_graph import GraphedStep
from sedmeta.ops.precision import full_precision
from sedmeta.ops.ranks import gather_rows

# Input values in one pass: on a CPU what keeps the maps in cache, on a GPU what fits in 4 GB.
_VALUES_PER_PASS = {"cpu": 420_000, "cuda": 5_100_000}


class MAML(MAMLModel, FewShotMethod):
    """Learns initial weights from which a few SGD steps fit a new task."""

    graphed: GraphedStep | None = None

    def check_fast_paths(self, support: Tensor) -> None:
        """Try the Triton kernel and vmap, where they apply, on stored features."""
        self._check_triton(support)
        # On a CPU, vmap's grouped convolutions lose to one task after another.
        pays = self.max_tasks_per_pass != 1 and (support.is_cuda or self.classifier.is_task_batched)
        trial = self._on(support, functools.partial(vmap_trial, self.inner_loop))
        self.tasks_share_passes = pays and self.fast_paths.check("vmap", trial, self.classifier)

    def tasks_per_pass(self, support: Tensor, second_order: bool = False) -> int:
        """How many of the tasks `(tasks, clips, bands, frames)` run side by side."""
        if not self.tasks_share_passes:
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

        self.check_fast_paths(support)
        return in_passes(one_pass, self.tasks_per_pass(support, self.second_order), support, query)

    def prepare_step(self) -> None:
        """On a GPU, start a new graph."""
        if self.classifier.lacks_statistics:
            self._measure_the_head()
        require(
            not self.curvature or self._adapted_shapes().keys() == self.curvature.positions.keys(),
            "Meta-Curvature's matrices are for the layers that were trainable when it was sized. "
            "Freeze layers before that, or use frozen_steps.",
        )
        self.graphed = None
        if self.device.type == "cuda" and self.may_capture:
            self.graphed = GraphedStep(self.meta_gradients, self.classifier, self.fast_paths)

    def follow_the_weights(self) -> None:
        """The whitening is stale once the backbone has moved."""
        if self.classifier.whiten:
            self._measure_the_head()

    def _measure_the_head(self) -> None:
        require(
            all(n.running_mean is None or n.running_mean.any() for n in norm_layers(self.backbone)),
            "batch_norm stored needs a trained backbone: use --init_from or stages.",
        )
        whitens = self.classifier.whiten
        clips, labels = self.labelled_sample() if whitens else (self.training_sample(), None)
        with evaluating(self.classifier):
            self.classifier.measure(in_small_passes(self._pool_alone, clips, self.device), labels)

    def _pool_alone(self, features: Tensor) -> Tensor:
        """`(clips, width)`, from the backbone's own weights and stored features."""
        weights = self.inner_loop.initial_weights(1)
        return self.classifier.pool(weights, self._prepare(features[None])).values[0]

    def forget_step(self) -> None:
        """Free the graph."""
        super().forget_step()
        self.graphed = None

    def gradient(self, batch: Episodes) -> Gradient:
        """The weighted sum of the tasks' gradients, over all ranks' tasks."""
        step: Callable[..., Sequence[Tensor]] = self.graphed or self.meta_gradients
        own = step(batch.support, batch.support_labels, batch.query, batch.query_labels)
        gradients, losses, accuracies = (gather_rows(rows, batch.total_tasks) for rows in own)
        with full_precision(self.device):
            weights = self.weighting(gradients, losses)
            flat = weights @ gradients
        logged = {
            "train/acc": accuracies.mean(),
            "train/effective_tasks": 1 / weights.square().sum(),
            "task_weight": weights,
            "task_loss": losses,
        }
        parameters = [p for p in self.classifier.parameters() if p.requires_grad]
        parameters += self.curvature.parameters() if self.curvature else []
        return Gradient(parameters, flat, losses.mean(), logged)

    def score_episodes(self, batch: Episodes) -> Sequence[Tensor]:
        """Logits `(tasks, queries, ways)`: with each query alone, and transductive."""

        def one_pass(support: Any, query: Any) -> list[Tensor]:
            score = self._adapt(support, batch.support_labels, batch.ways)
            return [score(query), score(query, transductive=True)]

        self.check_fast_paths(batch.support)
        pools_alone = self.inner_loop.pools_once and not self.classifier.episode_norms
        # So that a test repeats its figures on a GPU too.
        with torch.backends.cudnn.flags(enabled=True, deterministic=self.trainer.state.fn != "fit"):
            if pools_alone:
                sides = (batch.support, batch.support_ids), (batch.query, batch.query_ids)
                return one_pass(
                    *(Pooled(self.known.vectors(self._pool_alone, *own)) for own in sides)
                )
            return in_passes(
                one_pass, self.tasks_per_pass(batch.support), batch.support, batch.query
            )
