"""A backbone with the head that few-shot methods adapt."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from sedmeta.backbones.modes import LayerModes, norm_layers
from sedmeta.heads.whitening import within_class_whitening
from sedmeta.ops.precision import full_precision, widened
from sedmeta.ops.task_axis import (
    TaskBatched,
    Weights,
    below,
    episode_norm,
    over_tasks,
    without_running_statistics,
)

_FIRST_SCALE = 10.0


class Pooled(NamedTuple):
    """Clips that have been through the backbone and the pooling, as an input of the classifier."""

    values: Tensor  # (tasks, clips, width)


class EpisodeClassifier(nn.Module):
    """Backbone, pooling over time, dropout, batch norm and an output layer, for many tasks.

    Args:
        modes: The backbone. Its batch norm uses each episode's statistics, except where this says
            that it keeps its own.
        pooling: From its steps to one vector.
        dropout: After that.
        cosine: Give a multiple of the cosine to each row of `linear.weight`, which a task supplies.
        stored_statistics: For the head's batch norm, in place of each episode's.
        whiten: Multiply by `whitening` within that batch norm, before its gain and shift.
    """

    whitening: Tensor | None

    def __init__(
        self,
        modes: LayerModes,
        pooling: nn.Module,
        dropout: float,
        cosine: bool = False,
        stored_statistics: bool = False,
        whiten: bool = False,
    ) -> None:
        super().__init__()
        self.modes, self.backbone, self.pooling = modes, modes.backbone, pooling
        self.dropout = nn.Dropout(dropout)
        self.cosine, self.stored_statistics, self.whiten = cosine, stored_statistics, whiten

    def size_to(self, width: int, ways: int) -> None:
        """Make a new head, from the backbone's `width` to `ways` classes."""
        self.ways = ways
        self.norm = nn.BatchNorm1d(width, track_running_stats=self.stored_statistics)
        self.register_buffer("whitening", torch.eye(width) if self.whiten else None)
        if self.cosine:
            self.scale = nn.Parameter(torch.tensor(_FIRST_SCALE))
        else:
            self.linear = nn.Linear(width, ways)

    @property
    def lacks_statistics(self) -> bool:
        """Whether the head needs `measure` before it can be used."""
        if self.whitening is not None:
            return torch.equal(self.whitening.cpu(), torch.eye(len(self.whitening)))
        return self.stored_statistics and not self.norm.num_batches_tracked

    @torch.no_grad()
    def measure(self, pooled: Tensor, labels: Tensor | None) -> None:
        """Store the statistics of clips `(clips, width)`. Whitening needs their classes."""
        if self.whiten and self.lacks_statistics:
            self.norm.reset_parameters()  # a warm start's gains are for features not yet whitened
        variance, mean = torch.var_mean(pooled, 0)
        count = torch.tensor(1)
        found = {"running_mean": mean, "running_var": variance, "num_batches_tracked": count}
        self.norm.load_state_dict(found, strict=False)
        if self.whitening is not None and labels is not None:
            standard = pooled * (variance + self.norm.eps).rsqrt()
            self.whitening.copy_(within_class_whitening(standard.cpu(), labels))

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

    @property
    def episode_norms(self) -> list[_BatchNorm]:
        """The batch-norm layers before the head that use each episode's statistics."""
        kept = self.modes.keeps_statistics()
        layers = norm_layers(self.backbone) + norm_layers(self.pooling)
        return [layer for layer in layers if layer not in kept or layer.running_mean is None]

    def episode_statistics(self) -> AbstractContextManager[None]:
        """Within this, the backbone and the pooling normalise as they do in an episode."""
        return without_running_statistics(self.episode_norms)

    def prepare(self, features: Tensor) -> Any:
        """The input of `pool`, `embed` and `forward`, from `(tasks, clips, bands, frames)`."""
        backbone: Any = self.backbone
        return _Prepared(backbone.prepare_tasks(features)) if self.is_task_batched else features

    def pool(self, weights: Weights, prepared: Any, second_order: bool = False) -> Pooled:
        """The backbone and the pooling, unless they have been applied already."""
        if isinstance(prepared, Pooled):
            return prepared
        backbone: Any = self.backbone
        with self.episode_statistics():
            if isinstance(prepared, _Prepared):
                steps = backbone.forward_tasks(below(weights, "backbone"), prepared.values)
            else:
                steps = over_tasks(backbone, below(weights, "backbone"), prepared, second_order)
            steps = widened(steps)
            with full_precision(steps.device):
                if pooling_weights := below(weights, "pooling"):
                    return Pooled(over_tasks(self.pooling, pooling_weights, steps))
                return Pooled(self.pooling(steps.flatten(0, 1)).unflatten(0, steps.shape[:2]))

    def embed(self, weights: Weights, prepared: Any, second_order: bool = False) -> Tensor:
        """`(tasks, clips, width)`: what the output layer sees."""
        pooled, norm = self.dropout(self.pool(weights, prepared, second_order).values), self.norm
        gain, shift = (self._of_head(weights, f"norm.{k}", len(pooled)) for k in ("weight", "bias"))
        if norm.running_mean is not None and norm.running_var is not None:
            standard = (pooled - norm.running_mean) * (norm.running_var + norm.eps).rsqrt()
            if self.whitening is not None:
                with full_precision(standard.device):
                    standard = standard @ self.whitening
            return standard * gain[:, None] + shift[:, None]
        side_by_side = pooled.transpose(0, 1).flatten(1)
        normalised = episode_norm(side_by_side, gain.flatten(), shift.flatten(), norm.eps)
        return normalised.unflatten(1, (len(pooled), -1)).transpose(0, 1)

    def forward(self, weights: Weights, prepared: Any, second_order: bool = False) -> Tensor:
        """Logits `(tasks, clips, ways)`. At `second_order`, they will be differentiated twice."""
        embeddings = self.embed(weights, prepared, second_order)
        rows = self._of_head(weights, "linear.weight", len(embeddings))
        with full_precision(embeddings.device):
            if self.cosine:
                cosines = F.normalize(embeddings, dim=-1) @ F.normalize(rows, dim=-1).mT
                return self._of_head(weights, "scale", len(rows))[:, None, None] * cosines
            return embeddings @ rows.mT + self._of_head(weights, "linear.bias", len(rows))[:, None]

    def output_layer_from(self, embeddings: Tensor, labels: Tensor, ways: int) -> dict[str, Tensor]:
        """One that picks the nearest prototype of the support's `(tasks, clips, width)`."""
        if self.cosine:
            centres = prototypes(F.normalize(embeddings, dim=-1), labels, ways)
            return {"linear.weight": F.normalize(centres, dim=-1)}
        centres = prototypes(embeddings, labels, ways)
        scale = centres.shape[-1] ** -0.5  # keeps the softmax off its flat ends
        return {
            "linear.weight": scale * centres,
            "linear.bias": -scale / 2 * centres.square().sum(-1),
        }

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
