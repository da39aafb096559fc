"""A detector's frame scores for a recording of any length."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import binary_opening

from sedmeta._utils.parallel import in_groups
from sedmeta.audio.decoding import stream_audio
from sedmeta.audio.frontend import FrontEnd
from sedmeta.core.errors import require
from sedmeta.core.events import FrameScores
from sedmeta.data.mixed_batches import OVERHANG_SECONDS
from sedmeta.models.detection import DetectionModel
from sedmeta.ops.cpu.launch import cpu_kernels

_MARGIN = 0.1  # of a window at each end, where the network lacks context and its neighbour speaks
_SILENCE_SECONDS = 0.5  # a shorter gap may lie within an event
_WINDOWS_PER_PASS = {"cpu": 24, "cuda": 64}
_PLAIN_PASSES = 2  # a recording that ends within them would not repay loading the CPU's kernels


class _Window(NamedTuple):
    first_step: int
    samples: np.ndarray
    heard: int  # the recording's samples so far


def _windows(model: DetectionModel, path: Path) -> Iterator[_Window]:
    """They start on the grid of steps. The last one moves back, to end with the recording."""
    assert model.summary is not None
    rate = model.frontend.sample_rate
    length, step = round(model.summary.seconds * rate), model.step_seconds * rate
    hop = model.steps - 2 * int(_MARGIN * model.steps)
    held, dropped, first, previous = np.zeros(0, np.float32), 0, 0, None

    def window(first: int) -> _Window:
        return _Window(first, held[round(first * step) - dropped :][:length], dropped + len(held))

    for block in stream_audio(path, rate, shown=True):
        held = np.concatenate([held, block])
        while round(first * step) + length + OVERHANG_SECONDS * rate < dropped + len(held):
            yield window(first)
            held, dropped = held[round(first * step) - dropped :], round(first * step)
            previous, first = first, first + hop
    if previous is not None:
        first = max(previous + 1, math.ceil((dropped + len(held)) / step) - model.steps)
        if first > previous + hop:  # the overhang would leave steps between the two unheard
            yield window(previous + hop)
    yield window(first)


class _Embedder:
    """The encoder's output for windows in their order. It reads the file at its own rate."""

    def __init__(self, model: DetectionModel, encoder: FrontEnd, path: Path) -> None:
        self.encoder, self.like, rate = encoder, model.thresholds, encoder.sample_rate
        self.length, self.step = round(model.data_summary.seconds * rate), model.step_seconds * rate
        self.blocks, self.held, self.dropped = stream_audio(path, rate), np.zeros(0, np.float32), 0

    def __call__(self, windows: list[_Window]) -> torch.Tensor:
        waveforms = [self._read(round(window.first_step * self.step)) for window in windows]
        return self.encoder.of_clips(waveforms, self.length).half()

    def _read(self, start: int) -> torch.Tensor:
        while self.dropped + len(self.held) < start + self.length:
            if (block := next(self.blocks, None)) is None:
                break
            self.held = np.concatenate([self.held, block])
        self.held, self.dropped = self.held[start - self.dropped :], start
        return torch.tensor(self.held[: self.length]).to(self.like)


def _silent_steps(samples: np.ndarray, model: DetectionModel) -> np.ndarray:
    """`(steps,)`: those within a stretch of digital silence, which the model may never have met."""
    starts = (np.arange(model.steps) * model.step_seconds * model.frontend.sample_rate).astype(int)
    starts = starts[starts < len(samples)]
    silent = np.ones(model.steps, bool)  # the padding too
    silent[: len(starts)] = np.maximum.reduceat(samples, starts) == np.minimum.reduceat(
        samples, starts
    )
    shortest = min(model.steps, math.ceil(_SILENCE_SECONDS / model.step_seconds))
    return binary_opening(silent, np.ones(shortest, bool))


@torch.no_grad()
def score_recording(model: DetectionModel, path: Path) -> FrameScores:
    """Overlapping windows give one track of scores, so an event across their edge is one event."""
    assert model.summary is not None
    frontend, margin = model.frontend, int(_MARGIN * model.steps)
    length, windows = round(model.summary.seconds * frontend.sample_rate), _windows(model, path)
    parts: list[np.ndarray] = []
    covered, embed = 0, model.encoder and _Embedder(model, model.encoder, path)
    for number, batch in enumerate(in_groups(windows, _WINDOWS_PER_PASS[model.device.type])):
        waveforms = [torch.from_numpy(window.samples).to(model.thresholds) for window in batch]
        # Half precision, as in the feature store that the model was trained and tested on.
        features = torch.stack([frontend.of_clip(own, length).half() for own in waveforms])
        with cpu_kernels(model.fast_paths.enabled and number >= _PLAIN_PASSES):
            outputs = model(features, embeddings=embed(batch)) if embed else model(features)
        for window, scores in zip(batch, outputs.float().cpu().numpy(), strict=True):
            scores[_silent_steps(window.samples, model)] = 0
            parts.append(scores[covered - window.first_step : model.steps - margin].copy())
            covered += len(parts[-1])
    values = np.concatenate([*parts, scores[covered - window.first_step :]])
    require(np.isfinite(values).all(), f"The model's scores for {path} are NaN.")
    edges = np.minimum(
        np.arange(len(values) + 1) * model.step_seconds, window.heard / frontend.sample_rate
    )
    count = max(1, int(np.sum(np.diff(edges) > 1e-5)))
    return FrameScores(
        values[:count], edges[:count].round(6), edges[1 : count + 1].round(6), np.array([count])
    )
