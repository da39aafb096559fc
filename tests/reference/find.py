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


def doubts(right, wrong, sounds, ridge, intercept):
    """By fitting again without each sound in turn, with a blank one among the wrong."""

    def padded(vectors):
        return np.c_[vectors, np.full(len(vectors), intercept**0.5)]

    def fit(inputs, targets):
        return np.linalg.solve(inputs.T @ inputs + ridge * np.eye(len(inputs.T)), targets @ inputs)

    inputs = padded(np.vstack([right, wrong, 0 * right[:1]]))
    targets = 1.0 * (np.arange(len(inputs)) < len(right))
    scores = [
        own @ fit(np.delete(inputs, n, 0), np.delete(targets, n)) for n, own in enumerate(inputs)
    ]
    usual, hardest = np.median(scores[: len(right)]), np.mean(sorted(scores[len(right) :])[-3:])
    return (usual - padded(sounds) @ fit(inputs, targets)) / max(0.2, usual - hardest)
