"""A small dilated convolutional network over frames, with its gradient and optimiser.

It is in NumPy because importing torch takes longer than learning a search does.
"""

import math
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import expit

WIDTH = 32
DILATIONS = (1, 1, 2, 4, 8, 16)
REACH = sum(DILATIONS)  # frames that an output sees on each side
QUIET = np.float32(0.7)  # lower contrast is a dip in the noise, or a dead band
_PEAK_FRAMES = 25
_SUMMARIES = 5
_FRAMES_PER_PASS = 2048  # stay in the cache
_CROPS, _CROP_FRAMES = 4, 384
_WEIGHT_DECAY = 0.05


def features(contrast: np.ndarray) -> np.ndarray:
    """`(frames, 2 * bands + 5)`: log contrast, the same below the local peak, and summaries."""
    frames, bands = contrast.shape
    level = np.log(np.maximum(contrast.T, QUIET, order="C") + np.float32(0.5))
    top = np.log((contrast.T[:-2] + contrast.T[1:-1] + contrast.T[2:]).max(0) / 3 + 0.5).clip(0.2)
    peak = maximum_filter1d(top, _PEAK_FRAMES)
    found = np.empty((2 * bands + _SUMMARIES, frames), np.float32)
    found[:bands] = 0.35 * (level - 0.4)
    found[bands:-_SUMMARIES] = 0.5 * np.maximum(level - (np.maximum(peak, 1.5) - 4), 0) - 0.7
    found[-_SUMMARIES:] = (
        0.5 * level.mean(0),
        0.4 * top,
        0.5 * (top - peak).clip(-6),
        level.std(0),
        2 * np.abs(np.diff(level, axis=0)).mean(0) - 1,
    )
    return found.T


def _shapes(bands: int) -> list[tuple[int, ...]]:
    """Of each layer's weight and bias in turn."""
    inputs = [2 * bands + _SUMMARIES] + [WIDTH] * (len(DILATIONS) - 1)
    hidden = [shape for size in inputs for shape in ((3, size, WIDTH), (WIDTH,))]
    return [*hidden, (WIDTH, 2), (2,)]


class Network:
    """Gives each frame two logits: that it lies in an event, and that it is near its centre."""

    def __init__(self, bands: int, parameters: np.ndarray) -> None:
        self.parameters = parameters
        shapes = _shapes(bands)
        parts = np.split(parameters, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
        views = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
        self.weights, self.biases = views[::2], views[1::2]

    @classmethod
    def untrained(cls, bands: int, rng: np.random.Generator) -> Self:
        """With random weights, and a leaning to say no."""
        network = cls(bands, np.zeros(sum(map(math.prod, _shapes(bands))), np.float32))
        for weight in network.weights:
            weight[:] = rng.normal(0, 0.7 / math.sqrt(math.prod(weight.shape[:-1])), weight.shape)
        network.biases[-1][:] = -1.5
        return network

    def __call__(self, contrast: np.ndarray) -> np.ndarray:
        """Probabilities `(frames, 2)`."""
        inputs = features(np.pad(contrast, ((REACH, REACH), (0, 0)), constant_values=1))
        passes = range(0, len(contrast), _FRAMES_PER_PASS)
        logits = [self.forward(inputs[n : n + _FRAMES_PER_PASS + 2 * REACH])[0] for n in passes]
        return expit(np.concatenate(logits))

    def forward(self, inputs: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
        """Logits `(frames - 2 * REACH, 2)`, each layer's input, and each one's activation."""
        states, activations = [inputs], []
        for step, weight, bias in zip(DILATIONS, self.weights, self.biases, strict=False):
            state = states[-1]
            total = state[: -2 * step] @ weight[0]
            total += state[step:-step] @ weight[1]
            total += state[2 * step :] @ weight[2]
            total += bias
            activations.append(np.maximum(total, 0, out=total))
            states.append(total if state is inputs else total + state[step:-step])
        return states[-1] @ self.weights[-1] + self.biases[-1], states, activations

    def gradient(self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the cross-entropy, summed over the outputs with `weights` `(frames - 2 * REACH,)`."""
        logits, states, activations = self.forward(inputs)
        error = (expit(logits) - targets) * weights[:, None]
        parts = [states[-1].T @ error, error.sum(0)]
        error = error @ self.weights[-1].T
        for layer, step in reversed(list(enumerate(DILATIONS))):
            passed = error * (activations[layer] > 0)
            taps = [slice(tap * step, tap * step + len(passed)) for tap in range(3)]
            bias = np.ones(len(passed), passed.dtype) @ passed  # faster than a sum over rows
            parts[:0] = [*(states[layer][tap].T @ passed for tap in taps), bias]
            if layer:
                below = np.zeros_like(states[layer])
                below[step:-step] = error
                for tap, weight in zip(taps, self.weights[layer], strict=True):
                    below[tap] += passed @ weight.T
                error = below
        return np.concatenate([part.ravel() for part in parts])


class Trainer:
    """AdamW on random crops of a long scene. Its moments last from one scene to the next."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        self.network, self.rng, self.steps = network, rng, 0
        self.mean, self.square = np.zeros((2, len(network.parameters)), np.float32)

    def train(
        self,
        contrast: np.ndarray,
        targets: np.ndarray,
        known: np.ndarray,
        steps: int,
        peak_rate: float,
    ) -> None:
        """On `targets` `(frames, 2)` of the frames that are `known` `(frames,)`."""
        inputs, crop = np.ascontiguousarray(features(contrast)), np.arange(_CROP_FRAMES)
        # The crops run through the network as one sequence, so their edges do not count.
        counts = np.tile(np.minimum(crop, crop[::-1]) >= REACH // 2, _CROPS)[REACH:-REACH]
        share = counts / np.float32(len(counts))
        for step in range(steps):
            starts = self.rng.integers(len(inputs) - _CROP_FRAMES, size=(_CROPS, 1))
            frames = (starts + crop).ravel()
            inner = frames[REACH:-REACH]
            gradient = self.network.gradient(inputs[frames], targets[inner], share * known[inner])
            self._step(gradient, peak_rate * min(1, (step + 1) / 10, 1.6 * (1 - step / steps)))

    def _step(self, gradient: np.ndarray, rate: float) -> None:
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient**2 - self.square)
        scale = np.sqrt(self.square / (1 - 0.99**self.steps)) + 1e-8
        self.network.parameters *= 1 - rate * _WEIGHT_DECAY
        self.network.parameters -= rate / (1 - 0.9**self.steps) * self.mean / scale
