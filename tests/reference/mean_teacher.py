"""Meta Mean Teacher by plain autograd, and the DCASE baseline's network in stock layers."""

from contextlib import ExitStack, contextmanager, nullcontext

import torch
import torch.nn.functional as F
from torch import nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel


@contextmanager
def twice_differentiable(network):
    """cuDNN's recurrent layers and fused attention are not. Convolutions keep cuDNN."""

    def use_cudnn(enabled):
        return lambda *_: setattr(torch.backends.cudnn, "enabled", enabled)

    with sdpa_kernel(SDPBackend.MATH), ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.RNNBase):
                hooks.enter_context(layer.register_forward_pre_hook(use_cudnn(False)))
                hooks.enter_context(layer.register_forward_hook(use_cudnn(True)))
        yield


def trainable(network):
    return {name: p for name, p in network.named_parameters() if p.requires_grad}


def flat_gradient(loss, weights, **options):
    gradients = torch.autograd.grad(loss, list(weights.values()), materialize_grads=True, **options)
    return torch.cat([gradient.flatten() for gradient in gradients])


def strong_loss(network, weights, batch):
    frames = functional_call(network, weights, batch.features[: batch.totals[0]])[1]
    return F.binary_cross_entropy(frames, batch.frame_targets)


def adapted(network, weights, batch, rate, second_order):
    with twice_differentiable(network) if second_order else nullcontext():
        loss = strong_loss(network, weights, batch)
    gradients = torch.autograd.grad(
        loss,
        list(weights.values()),
        create_graph=second_order,
        retain_graph=True,
        materialize_grads=True,
    )
    return {k: w - rate * g for (k, w), g in zip(weights.items(), gradients, strict=True)}, loss


def total_loss(student, teacher, batch, *, meta, second_order, joint_pass, rate, weights):
    """`weights` are those of the strong, weak and consistency terms."""
    strong, weak, _ = batch.totals
    own = trainable(student)
    if meta:
        own, strong_term = adapted(student, own, batch, rate, second_order)
    elif not joint_pass:
        strong_term = strong_loss(student, own, batch)
    first = 0 if joint_pass else strong
    _, frames, tags = functional_call(student, own, batch.features[first:])
    if joint_pass:
        strong_term = F.binary_cross_entropy(frames[:strong], batch.frame_targets)
    weak_term = F.binary_cross_entropy(tags[strong - first :][:weak], batch.clip_targets)
    loss = weights[0] * strong_term + weights[1] * weak_term
    if teacher is None:
        return loss
    taught = {name: teacher.get_parameter(name).detach().requires_grad_() for name in own}
    if meta:
        taught, _ = adapted(teacher, taught, batch, rate, second_order=False)
    with torch.no_grad():
        _, teacher_frames, teacher_tags = functional_call(teacher, taught, batch.features[first:])
    return loss + weights[2] * (F.mse_loss(frames, teacher_frames) + F.mse_loss(tags, teacher_tags))


def taught_loss(student, batch, targets, weights, rates):
    """With a teacher's labels for the other clips, after a step with a rate for each weight."""
    strong, weak, _ = batch.totals
    own = trainable(student)
    gradient = flat_gradient(strong_loss(student, own, batch), own, create_graph=True)
    moves = (rates * gradient).split([w.numel() for w in own.values()])
    own = {k: w - move.view_as(w) for (k, w), move in zip(own.items(), moves, strict=True)}
    _, frames, tags = functional_call(student, own, batch.features)
    return (
        F.binary_cross_entropy(frames[:strong], batch.frame_targets)
        + F.binary_cross_entropy(tags[strong:][:weak], batch.clip_targets)
        + F.binary_cross_entropy(frames[strong:], targets, weights)
    )


def hessian_times(network, batch, vector):
    weights = trainable(network)
    with twice_differentiable(network):
        gradient = flat_gradient(strong_loss(network, weights, batch), weights, create_graph=True)
    return flat_gradient(gradient @ vector, weights)


class Gate(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, maps):
        return self.linear(maps.movedim(1, -1)).movedim(-1, 1) * maps.sigmoid()


class PlainConvs(nn.Sequential):
    """A `ConvStack`'s equal, with its parameters in the same order."""

    def __init__(self, stack):
        super().__init__()
        for block in stack.blocks:
            self.append(nn.Conv2d(block.conv.in_channels, block.width, 3, padding=1))
            self.append(nn.BatchNorm2d(block.width, eps=1e-3, momentum=0.99))
            self.append(nn.ReLU() if block.gate is None else Gate(block.width))
            self.append(nn.Dropout(block.dropout.threshold / 256))
            self.append(nn.AvgPool2d(block.pool))
        with torch.no_grad():
            for own, theirs in zip(
                self.to(block.conv.weight).parameters(), stack.parameters(), strict=True
            ):
                own.copy_(theirs.view_as(own))

    def forward(self, features):
        return super().forward(features.mT[:, None].contiguous()).mean(3).mT
