"""The parts of `find`, written plainly in float64."""

import numpy as np
import torch
import torch.nn.functional as F

from sedmeta.inference.find.network import DILATIONS


def logits(weights, biases, inputs):
    """`(frames, features)` to `(fewer frames, 2)`, on tensors."""
    state = inputs.T
    for layer, step in enumerate(DILATIONS):
        output = F.conv1d(state, weights[layer].permute(2, 1, 0), biases[layer], dilation=step)
        state = output.relu() + (state[:, step:-step] if layer else 0)
    return state.T @ weights[-1] + biases[-1]


def correlation(level, template, frame):
    """Pearson's, of a template that is centred on the start of `frame`."""
    patch = level[frame - len(template) // 2 :][: len(template)].astype(float)
    beside = np.pad(patch, ((0, 0), (1, 1)), "edge")
    blurred = (beside[:, :-2] + 4 * patch + beside[:, 2:]) / 6
    return torch.corrcoef(torch.tensor(np.array([blurred.ravel(), template.ravel()])))[0, 1].item()
