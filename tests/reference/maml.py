"""MAML one task at a time, on ordinary modules."""

import copy
import functools

import numpy as np
import scipy.optimize
import torch
import torch.nn.functional as F
from torch import nn
from torch.func import functional_call
from torch.nn.modules.batchnorm import _BatchNorm


class PlainClassifier(nn.Module):
    def __init__(self, backbone, pooling, norm, linear):
        super().__init__()
        self.backbone, self.pooling, self.norm, self.linear = backbone, pooling, norm, linear

    @classmethod
    def like(cls, classifier):
        parts = classifier.backbone, classifier.pooling, classifier.norm, classifier.linear
        with classifier.episode_statistics():
            return copy.deepcopy(cls(*parts))

    def forward(self, features):
        return self.linear(self.norm(self.pooling(self.backbone(features))))


def loss(logits, labels, smoothing):
    ways = logits.shape[1]
    return F.cross_entropy(logits, labels, label_smoothing=smoothing * ways / (ways - 1))


def curved(gradient, *factors):
    """The factors' Kronecker product, times the flat gradient."""
    if len(factors) == 1:
        return factors[0] * gradient
    return (functools.reduce(torch.kron, factors) @ gradient.flatten()).view(gradient.shape)


def adapt(model, support, labels, steps, rate, smoothing, second_order=False, curvature=None):
    weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
    for _ in range(steps):
        gradients = torch.autograd.grad(
            loss(functional_call(model, weights, support), labels, smoothing),
            list(weights.values()),
            create_graph=second_order,
            materialize_grads=True,
        )
        if curvature:
            gradients = [curved(g, *curvature[k]) for k, g in zip(weights, gradients, strict=True)]
        weights = {k: w - rate * g for (k, w), g in zip(weights.items(), gradients, strict=True)}
    return weights


def task_gradients(model, support, support_labels, query, query_labels, **settings):
    parameters = [p for p in model.parameters() if p.requires_grad]
    parameters += [factor for own in settings.get("curvature", {}).values() for factor in own]
    rows = []
    for task_support, task_query in zip(support, query, strict=True):
        weights = adapt(model, task_support, support_labels, **settings)
        logits = functional_call(model, weights, task_query)
        query_loss = loss(logits, query_labels, settings["smoothing"])
        gradients = torch.autograd.grad(query_loss, parameters, materialize_grads=True)
        rows.append(torch.cat([gradient.flatten() for gradient in gradients]))
    return torch.stack(rows)


def logits_with_support_statistics(model, weights, support, query):
    """Each query by itself, through batch norm whose running statistics are the support set's."""
    model = copy.deepcopy(model).eval()
    model.load_state_dict(weights, strict=False)

    def take_statistics(norm, inputs):
        axes = [0, *range(2, inputs[0].dim())]
        norm.running_var, norm.running_mean = torch.var_mean(inputs[0], axes, correction=0)

    norms = [m for m in model.modules() if isinstance(m, _BatchNorm) and m.weight.requires_grad]
    hooks = [norm.register_forward_pre_hook(take_statistics) for norm in norms]
    with torch.no_grad():
        model(support)
        for hook in hooks:
            hook.remove()
        return torch.cat([model(clip[None]) for clip in query])


def min_norm_weights(gram):
    """By sequential quadratic programming."""
    count = len(gram)
    return scipy.optimize.minimize(
        lambda w: w @ gram @ w,
        np.full(count, 1 / count),
        jac=lambda w: 2 * gram @ w,
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 1000},
    ).x


def cosine_task(model, scale, support, labels, query, adapts, steps, rate, smoothing, second_order):
    """A task's query logits, with a cosine head that starts from the support's prototypes.

    `model` gives embeddings, and `adapts` says which weights take the steps.
    """
    weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
    units = F.normalize(functional_call(model, weights, support), dim=1)
    rows = torch.stack([units[labels == label].mean(0) for label in labels.unique()])
    weights |= {"rows": F.normalize(rows, dim=1), "scale": scale}

    def logits(weights, clips):
        network = {name: w for name, w in weights.items() if name not in ("rows", "scale")}
        embeddings = functional_call(model, network, clips)
        return weights["scale"] * F.cosine_similarity(embeddings[:, None], weights["rows"], dim=2)

    for _ in range(steps):
        moving = {name: 1 * w for name, w in weights.items() if adapts(name)}
        support_loss = loss(logits(weights | moving, support), labels, smoothing)
        slopes = torch.autograd.grad(
            support_loss, list(moving.values()), create_graph=second_order, materialize_grads=True
        )
        weights = weights | {
            name: weights[name] - rate * g for name, g in zip(moving, slopes, strict=True)
        }
    return logits(weights, query)
