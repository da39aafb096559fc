"""MAML's inner loop, for many tasks at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.algorithms.curvature import Curvature
from sedmeta.algorithms.losses import class_errors
from sedmeta.heads.classifier import EpisodeClassifier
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


def is_within(name: str, parts: Sequence[str]) -> bool:
    """Whether the classifier's weight of that name belongs to one of the `parts`."""
    if not name.startswith("backbone."):
        return "head" in parts
    return any(name.startswith(f"{part}.") for part in parts)


@dataclass(frozen=True)
class InnerLoop:
    """SGD on each task's support set, from the classifier's weights."""

    classifier: EpisodeClassifier
    steps: int
    rate: float
    smoothing: float
    curvature: Curvature | None = None
    loss: nn.Module | None = None  # in place of the cross-entropy
    parts: Sequence[str] = ("backbone", "head")  # that the steps change

    @property
    def pools_once(self) -> bool:
        """Whether the steps leave all before the head's batch norm as it is."""
        trainable = (name for name, p in self.classifier.named_parameters() if p.requires_grad)
        before = (name for name in trainable if name.startswith(("backbone.", "pooling.")))
        return not any(is_within(name, self.parts) for name in before)

    def initial_weights(self, tasks: int) -> dict[str, Tensor]:
        """The trainable weights, with a leading axis of `tasks`."""
        trainable = ((k, v) for k, v in self.classifier.named_parameters() if v.requires_grad)
        return as_leaves({name: value.expand(tasks, *value.shape) for name, value in trainable})

    def adapt(
        self,
        weights: Weights,
        support: Any,
        labels: Tensor,
        ways: int,
        keep_graph: bool = False,
        second_order: bool = False,
        factors: Sequence[Tensor] = (),
    ) -> Weights:
        """The weights after the inner steps.

        With `keep_graph` they are still a function of `weights` and of the curvature's `factors`,
        and at `second_order` so are the steps' gradients.
        """
        classifier = self.classifier
        if self.curvature and not factors:
            factors = self.curvature.for_tasks(len(next(iter(weights.values()))))
        with torch.set_grad_enabled(keep_graph):
            if self.pools_once:
                support = classifier.pool(weights, support)
            if classifier.cosine or ways != classifier.ways:
                embeddings = classifier.embed(weights, support)
                weights = {**weights, **classifier.output_layer_from(embeddings, labels, ways)}
        names = [name for name in weights if is_within(name, self.parts)]
        for _ in range(self.steps if names else 0):
            # Fresh names for the same values: the prototypes are a function of the other weights,
            # and a step takes each weight's gradient with the rest held still.
            own = {name: weights[name].view_as(weights[name]) for name in names}
            own = own if second_order else as_leaves(own)
            logits = classifier({**weights, **own}, support, second_order)
            losses = task_losses(logits, labels, self.smoothing, self.loss)
            gradients = list(differentiate(losses.sum(), list(own.values()), second_order))
            with torch.set_grad_enabled(keep_graph):
                if self.curvature:
                    gradients = self.curvature.transform(
                        factors, dict(zip(names, gradients, strict=True))
                    )
                stepped = torch._foreach_add(
                    [weights[n] for n in names], gradients, alpha=-self.rate
                )
            weights = {**weights, **dict(zip(names, stepped, strict=True))}
        return weights if keep_graph else as_leaves(weights)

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
        keep_graph = second_order or bool(factors) or self.classifier.cosine
        prepared, ways = self.classifier.prepare(support), self.classifier.ways
        adapted = self.adapt(
            initial, prepared, support_labels, ways, keep_graph, second_order, factors
        )
        logits = self.classifier(adapted, self.classifier.prepare(query))
        losses = task_losses(logits, query_labels, self.smoothing, self.loss)
        # Tasks share no weights, so one backward pass of the sum gives each its own gradient.
        sources = initial if keep_graph else adapted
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
