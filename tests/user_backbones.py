"""Backbones as users write them: no base class, and no thought for inner loops."""

import torch
from torch import nn


class Convolutional(nn.Module):
    def __init__(self, width: int = 8, dropout: float = 0.0):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, width, 3, stride=2, padding=1),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Dropout(dropout),
        )

    def forward(self, features):
        maps = self.layers(features[:, None])
        return maps.view(len(maps), -1).view(maps.shape).mean(2).transpose(1, 2)


class Recurrent(Convolutional):
    def __init__(self, kind: str = "GRU", dropout: float = 0.0):
        super().__init__(dropout=dropout)
        self.kind, self.dropout = kind, dropout
        self.rnn = getattr(nn, kind)(8, 4, 2, batch_first=True, bidirectional=True, dropout=dropout)

    def forward(self, features):
        self.rnn.flatten_parameters()
        return self.rnn(super().forward(features))[0]


class Attentive(Convolutional):
    def __init__(self, dropout: float = 0.0):
        super().__init__(dropout=dropout)
        self.attention = nn.TransformerEncoderLayer(8, 2, 16, dropout, batch_first=True)

    def forward(self, features):
        return self.attention(super().forward(features))


class PartlyFrozen(Convolutional):
    """Also has a parameter that nothing uses, and batch norm over clips and steps together."""

    def __init__(self):
        super().__init__()
        self.layers.requires_grad_(False)
        self.unused = nn.Linear(3, 3)
        self.top = nn.Sequential(nn.Linear(8, 6), nn.BatchNorm1d(6), nn.Tanh())

    def forward(self, features):
        steps = super().forward(features)
        return self.top(steps.flatten(0, 1)).unflatten(0, steps.shape[:2])


class Branching(Convolutional):
    def forward(self, features):
        return super().forward(features if features.isfinite().all() else features.nan_to_num())


class ForgotBatchFirst(Convolutional):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(8, 8)

    def forward(self, features):
        return self.rnn(super().forward(features))[0]


class WritesThroughAView(Convolutional):
    def forward(self, features):
        maps = self.layers(features[:, None]).clone()
        maps.view(len(maps), -1).mul_(2)
        return maps.mean(2).transpose(1, 2)


class Flat(Convolutional):
    def forward(self, features):
        return torch.flatten(super().forward(features), 1)


class PaperSized(nn.Module):
    """The paper's network, without its task-batched form."""

    def __init__(self):
        super().__init__()
        blocks = [
            (nn.Conv2d(inputs, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3))
            for inputs in (1, 64, 64, 64)
        ]
        self.convs = nn.Sequential(*(layer for block in blocks for layer in block))
        self.rnn = nn.RNN(64, 64, batch_first=True)

    def forward(self, features):
        steps = self.convs(features[:, None]).amax(2).transpose(1, 2)
        return steps + self.rnn(steps)[0]


class Strided(nn.Module):
    """A detector's worth of convolutions and a GRU, with a step for every four frames."""

    def __init__(self):
        super().__init__()
        blocks = [
            (
                nn.Conv2d(inputs, width, 3, padding=1),
                nn.BatchNorm2d(width),
                nn.ReLU(),
                nn.AvgPool2d(pool),
            )
            for inputs, width, pool in [(1, 16, (4, 2)), (16, 32, (4, 2)), (32, 64, (4, 1))]
        ]
        self.convs = nn.Sequential(*(layer for block in blocks for layer in block))
        self.gru = nn.GRU(128, 64, batch_first=True, bidirectional=True)

    def forward(self, features):
        return self.gru(self.convs(features[:, None]).flatten(1, 2).transpose(1, 2))[0]


class _SloppySquare(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values):
        ctx.slope = 2 * values.detach()
        return values.square()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.slope


class WrongCurvature(Convolutional):
    def forward(self, features):
        return _SloppySquare.apply(super().forward(features))


class Detached(Convolutional):
    def forward(self, features):
        return super().forward(features).detach()
