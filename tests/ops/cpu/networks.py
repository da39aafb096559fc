"""Small networks that take every kernel, and their derivatives."""

import copy

import torch
from torch import nn

from sedmeta.backbones import CRNN, DeepCNN, DilatedCNN, FewShotCRNN
from sedmeta.backbones.conv_stack import ConvStack
from sedmeta.ops.cpu.blocks import fusing_sequences
from sedmeta.ops.operations import SharedOperations


class Layers(nn.Module):
    def __init__(self, *after_each_norm, **conv):
        super().__init__()
        self.layers = nn.Sequential()
        for inputs, width in (1, 21), (21, 5):
            own = nn.Conv2d(inputs, width, **{"kernel_size": 3, "padding": 1} | conv)
            self.layers.append(nn.Sequential(own, nn.BatchNorm2d(width)))
            self.layers.extend(copy.deepcopy(after_each_norm))

    def forward(self, features):
        return self.layers(features[:, None]).flatten(2)


NETWORKS = {
    "max": lambda: Layers(nn.ReLU(), nn.MaxPool2d(3)),
    "max first": lambda: Layers(nn.MaxPool2d((2, 4), ceil_mode=True), nn.ReLU(), bias=False),
    "mean": lambda: Layers(nn.ReLU(inplace=True), nn.AvgPool2d((3, 2))),
    "ragged mean": lambda: Layers(nn.ReLU(), nn.AvgPool2d(3, ceil_mode=True), padding="same"),
    "overlapping": lambda: Layers(nn.ReLU(), nn.MaxPool2d(3, 2)),
    "padded pool": lambda: Layers(nn.ReLU(), nn.AvgPool2d(2, padding=1)),
    "strided": lambda: Layers(nn.ReLU(), stride=2),
    "reflected": lambda: Layers(nn.ReLU(), padding_mode="reflect"),
    "gated": lambda: ConvStack([19, 33], [(2, 2), (1, 2)], True, 0.3),
    "dynamic": lambda: ConvStack([16, 7], [(2, 2), (1, 2)], True, 0, kernels=2),
    "dropout": lambda: ConvStack([8, 17], [(2, 3), (1, 1)], False, 0.3),
    "gru": lambda: CRNN([5, 6], [(2, 2), (1, 2)], 21, dropout=0),
    "few-shot": lambda: FewShotCRNN(20, 2),
    "deep": lambda: DeepCNN([6, 18, 8], 2),
    "dilated": lambda: DilatedCNN([4, 8, 17], 8, [1]),
}


def built(name, features):
    """With gains of either sign, and statistics that are not the batch's."""
    network = NETWORKS[name]()
    with torch.no_grad():
        network(features)
        for norm in network.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.weight.normal_()
                norm.bias.normal_(0, 0.3)
                norm.running_var.mul_(1.3)
    return network


def flat(tensors):
    return torch.cat([own.flatten().double() for own in tensors])


def error(found, expected):
    return float((found - expected).detach().norm() / expected.detach().norm())


def results(network, features, masks, orders=1):
    """The output, the gradient, the gradient of that, and the buffers."""
    weights = list(network.parameters())
    with masks, SharedOperations(orders > 1), fusing_sequences(network, features):
        found = [network(features).double()]
    for order in range(orders):
        loss = (found[-1].flatten() + torch.arange(found[-1].numel())).sin().mean()
        options = {"create_graph": order + 1 < orders, "materialize_grads": True}
        with torch.autocast("cpu", enabled=False):
            found.append(flat(torch.autograd.grad(loss, weights, **options)))
    return [*found, flat(network.buffers())]
