"""A backbone with the head that few-shot methods adapt."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.backbones.modes import LayerModes, norm_layers
from sedmeta.ops.precision import full_precision, widened
from sedmeta.ops.task_axis import (
    TaskBatched,
    Weights,
    below,
    episode_norm,
    over_tasks,
    without_running_statistics,
)

_HEAD = ("norm.weight", "norm.bias", "linear.weight", "linear.bias")


class EpisodeClassifier(nn.Module):
    """Backbone, pooling over time, dropout, batch norm and a linear layer, for many tasks.

    Batch norm uses each episode's statistics, except where `modes` says that it keeps its own.
    """

    def __init__(self, modes: LayerModes, pooling: nn.Module, dropout: float) -> None:
        super().__init__()
        self.modes, self.backbone, self.pooling = modes, modes.backbone, pooling
        self.dropout = nn.Dropout(dropout)

    def size_to(self, width: int, ways: int) -> None:
        """Make a new head, from the backbone's `width` to `ways` classes."""
        self.norm = nn.BatchNorm1d(width, track_running_stats=False)
        self.linear = nn.Linear(width, ways)

    @property
    def is_task_batched(self) -> bool:
        """Whether the backbone has a task-batched form that does all that its `forward` does."""
        if not isinstance(self.backbone, TaskBatched) or self.modes.in_eval:
            return False
        # A subclass may have changed `forward` alone, and a hook sees only that.
        newest = next(
            vars(cls)
            for cls in type(self.backbone).__mro__
            if {"forward", "forward_tasks"} & vars(cls).keys()
        )
        return (
            "forward_tasks" in newest
            and all(parameter.requires_grad for parameter in self.backbone.parameters())
            and not any(m._forward_hooks or m._forward_pre_hooks for m in self.backbone.modules())
        )

    def episode_statistics(self) -> AbstractContextManager[None]:
        """Within this, the backbone and the pooling normalise as they do in an episode."""
        kept = self.modes.keeps_statistics()
        return without_running_statistics([n for n in norm_layers(self) if n not in kept])

    def prepare(self, features: Tensor) -> Any:
        """The input of `embed` and `forward`, from `(tasks, clips, bands, frames)`."""
        backbone: Any = self.backbone
        return _Prepared(backbone.prepare_tasks(features)) if self.is_task_batched else features

    def embed(self, weights: Weights, prepared: Any, second_order: bool = False) -> Tensor:
        """`(tasks, clips, width)`: what the linear layer sees."""
        backbone: Any = self.backbone
        with self.episode_statistics():
            if isinstance(prepared, _Prepared):
                steps = backbone.forward_tasks(below(weights, "backbone"), prepared.values)
            else:
                steps = over_tasks(backbone, below(weights, "backbone"), prepared, second_order)
            steps = widened(steps)
            with full_precision(steps.device):
                if pooling_weights := below(weights, "pooling"):
                    pooled = over_tasks(self.pooling, pooling_weights, steps)
                else:
                    pooled = self.pooling(steps.flatten(0, 1)).unflatten(0, steps.shape[:2])
        side_by_side = self.dropout(pooled).transpose(0, 1).flatten(1)
        gain, shift = (self._of_head(weights, name, len(steps)).flatten() for name in _HEAD[:2])
        normalised = episode_norm(side_by_side, gain, shift, self.norm.eps)
        return normalised.unflatten(1, (len(steps), -1)).transpose(0, 1)

    def forward(self, weights: Weights, prepared: Any, second_order: bool = False) -> Tensor:
        """Logits `(tasks, clips, ways)`. At `second_order`, they will be differentiated twice."""
        embeddings = self.embed(weights, prepared, second_order)
        weight, bias = (self._of_head(weights, name, len(embeddings)) for name in _HEAD[2:])
        with full_precision(embeddings.device):
            return embeddings @ weight.mT + bias[:, None]

    def _of_head(self, weights: Weights, name: str, tasks: int) -> Tensor:
        if name in weights:
            return weights[name]
        frozen = self.get_parameter(name)
        return frozen.expand(tasks, *frozen.shape)


class _Prepared(NamedTuple):
    values: Any  # from the backbone's `prepare_tasks`


def prototypes(embeddings: Tensor, labels: Tensor, ways: int) -> Tensor:
    """Class means `(tasks, ways, width)` of `(tasks, clips, width)`."""
    membership = F.one_hot(labels, ways).T.to(embeddings.dtype)
    with full_precision(embeddings.device):
        return membership / membership.sum(1, keepdim=True) @ embeddings
