"""MAML's inner loop, for many tasks at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.algorithms.curvature import Curvature
from sedmeta.algorithms.losses import class_errors
from sedmeta.heads.classifier import EpisodeClassifier, prototypes
from sedmeta.ops.precision import differentiate
from sedmeta.ops.task_axis import Weights


def task_losses(
    logits: Tensor, labels: Tensor, smoothing: float, loss: nn.Module | None = None
) -> Tensor:
    """Each task's loss `(tasks,)`, from `(tasks, clips, ways)` and `(clips,)`.

    The true class has the target 1 - `smoothing`, and the others share the rest. Classes weigh
    the same, however many clips each has.
    """
    ways = logits.shape[-1]
    truth = F.one_hot(labels, ways).to(logits.dtype)
    targets = truth * (1 - smoothing) + (1 - truth) * (smoothing / (ways - 1))
    shares = (truth / truth.sum(0).clamp(min=1)).sum(1)
    return (class_errors(logits, targets, loss) * shares).sum(-1) / shares.sum()


def as_leaves(weights: Weights) -> dict[str, Tensor]:
    """The same values, as the start of a new autograd graph."""
    return {name: value.detach().requires_grad_() for name, value in weights.items()}


@dataclass(frozen=True)
class InnerLoop:
    """SGD on each task's support set, from the classifier's weights."""

    classifier: EpisodeClassifier
    steps: int
    rate: float
    smoothing: float
    curvature: Curvature | None = None
    loss: nn.Module | None = None  # in place of the cross-entropy

    def initial_weights(self, tasks: int) -> dict[str, Tensor]:
        """The trainable weights, with a leading axis of `tasks`."""
        trainable = ((k, v) for k, v in self.classifier.named_parameters() if v.requires_grad)
        return as_leaves({name: value.expand(tasks, *value.shape) for name, value in trainable})

    def with_prototype_head(
        self, weights: Weights, support: Any, labels: Tensor, ways: int
    ) -> dict[str, Tensor]:
        """`weights` with a linear layer for `ways` classes that picks the nearest prototype."""
        with torch.no_grad():
            centres = prototypes(self.classifier.embed(weights, support), labels, ways)
        scale = centres.shape[-1] ** -0.5  # keeps the softmax off its flat ends
        head = {
            "linear.weight": scale * centres,
            "linear.bias": -scale / 2 * centres.square().sum(-1),
        }
        return {**weights, **as_leaves(head)}

    def adapt(
        self,
        weights: Weights,
        support: Any,
        labels: Tensor,
        second_order: bool = False,
        factors: Sequence[Tensor] = (),
    ) -> Weights:
        """The weights after the inner steps.

        At second order they are still a function of `weights`, and given the curvature's
        `factors`, of those too.
        """
        keep_graph = second_order or bool(factors)
        if self.curvature and not factors:
            factors = self.curvature.for_tasks(len(next(iter(weights.values()))))
        for _ in range(self.steps):
            losses = task_losses(
                self.classifier(weights, support, second_order), labels, self.smoothing, self.loss
            )
            gradients = list(differentiate(losses.sum(), list(weights.values()), second_order))
            with torch.set_grad_enabled(keep_graph):
                if self.curvature:
                    gradients = self.curvature.transform(
                        factors, dict(zip(weights, gradients, strict=True))
                    )
                stepped = torch._foreach_add(list(weights.values()), gradients, alpha=-self.rate)
            weights = dict(zip(weights, stepped, strict=True))
            weights = weights if keep_graph else as_leaves(weights)
        return weights

    def meta_gradients(
        self,
        support: Tensor,
        support_labels: Tensor,
        query: Tensor,
        query_labels: Tensor,
        second_order: bool,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each task's gradient `(tasks, parameters)`, query loss and query accuracy `(tasks,)`.

        `support` and `query` are `(tasks, clips, bands, frames)`.
        """
        initial = self.initial_weights(len(support))
        factors = self.curvature.for_tasks(len(support)) if self.curvature else []
        adapted = self.adapt(
            initial, self.classifier.prepare(support), support_labels, second_order, factors
        )
        logits = self.classifier(adapted, self.classifier.prepare(query))
        losses = task_losses(logits, query_labels, self.smoothing, self.loss)
        # Tasks share no weights, so one backward pass of the sum gives each its own gradient.
        sources = initial if second_order or factors else adapted
        gradients = differentiate(losses.sum(), [*sources.values(), *factors])
        flat = torch.cat([gradient.reshape(len(support), -1) for gradient in gradients], 1)
        return flat, losses.detach(), (logits.argmax(-1) == query_labels).to(flat.dtype).mean(-1)


def in_passes(
    work: Callable[..., Sequence[Tensor]], tasks_per_pass: int, *inputs: Tensor
) -> list[Tensor]:
    """`work` on a few tasks of the `inputs` at a time, with its results joined again."""
    passes = -(-len(inputs[0]) // tasks_per_pass)
    parts = [work(*chunk) for chunk in zip(*(x.tensor_split(passes) for x in inputs), strict=True)]
    return [torch.cat(results) for results in zip(*parts, strict=True)]
