"""A backbone with the head that few-shot methods adapt."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.backbones.contract import evaluating
from sedmeta.ops.precision import full_precision, widened
from sedmeta.ops.task_axis import (
    TaskBatched,
    Weights,
    below,
    episode_norm,
    over_tasks,
    ready_for_episodes,
)


class EpisodeClassifier(nn.Module):
    """Backbone, pooling over time, dropout, batch norm and a linear layer, for many tasks."""

    def __init__(
        self, backbone: nn.Module, pooling: nn.Module, width: int, ways: int, dropout: float
    ) -> None:
        super().__init__()
        self.backbone, self.pooling = backbone, pooling
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.BatchNorm1d(width)
        self.linear = nn.Linear(width, ways)
        ready_for_episodes(self)
        self.is_task_batched = isinstance(backbone, TaskBatched) and all(
            parameter.requires_grad for parameter in backbone.parameters()
        )

    def prepare(self, features: Tensor) -> Any:
        """The input of `embed` and `forward`, from `(tasks, clips, bands, frames)`."""
        backbone: Any = self.backbone
        return backbone.prepare_tasks(features) if self.is_task_batched else features

    def embed(self, weights: Weights, prepared: Any, second_order: bool = False) -> Tensor:
        """`(tasks, clips, width)`: what the linear layer sees."""
        backbone: Any = self.backbone
        if self.is_task_batched:
            steps = backbone.forward_tasks(below(weights, "backbone"), prepared)
        else:
            steps = over_tasks(backbone, below(weights, "backbone"), prepared, second_order)
        steps = widened(steps)
        with full_precision(steps.device):
            if pooling_weights := below(weights, "pooling"):
                pooled = over_tasks(self.pooling, pooling_weights, steps)
            else:
                pooled = self.pooling(steps.flatten(0, 1)).unflatten(0, steps.shape[:2])
        side_by_side = self.dropout(pooled).transpose(0, 1).flatten(1)
        gain, shift = weights["norm.weight"].flatten(), weights["norm.bias"].flatten()
        normalised = episode_norm(side_by_side, gain, shift, self.norm.eps)
        return normalised.unflatten(1, (len(steps), -1)).transpose(0, 1)

    def forward(self, weights: Weights, prepared: Any, second_order: bool = False) -> Tensor:
        """Logits `(tasks, clips, ways)`. At `second_order`, they will be differentiated twice."""
        embeddings = self.embed(weights, prepared, second_order)
        with full_precision(embeddings.device):
            return embeddings @ weights["linear.weight"].mT + weights["linear.bias"][:, None]

    def survives_vmap(self, features: Tensor) -> bool:
        """Whether tasks can share a pass: code that branches on values, for one, rules it out."""
        weights = {k: v.expand(2, *v.shape) for k, v in self.named_parameters() if v.requires_grad}
        try:
            with torch.random.fork_rng([features.device] if features.is_cuda else []):
                self(weights, self.prepare(features.expand(2, *features.shape)))
            with evaluating(self):
                self(weights, self.prepare(features.expand(2, *features.shape)))
        except RuntimeError:
            return False
        return True


def prototypes(embeddings: Tensor, labels: Tensor, ways: int) -> Tensor:
    """Class means `(tasks, ways, width)` of `(tasks, clips, width)`."""
    membership = F.one_hot(labels, ways).T.to(embeddings.dtype)
    with full_precision(embeddings.device):
        return membership / membership.sum(1, keepdim=True) @ embeddings
