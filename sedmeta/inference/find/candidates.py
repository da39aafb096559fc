"""Places in a recording that look like an example, by sliding the examples along it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from sedmeta.inference.find.analysis import FRAMES_PER_EVENT, Analysis

CONTEXT = 0.2  # of an event's length, on each side: where it starts and ends is part of its look
PATCH_FRAMES = 16
_BLOCK_FRAMES = 8192


@dataclass(frozen=True)
class Spans:
    """Stretches of one recording, in seconds, each with a vector that describes it."""

    onset: np.ndarray
    offset: np.ndarray
    vectors: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Spans"]) -> Self:
        """The spans of all `parts`, one after another."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(*(column[index] for column in vars(self).values()))


@dataclass(frozen=True)
class Block:
    """Levels `(frames, bands)` from frame `first` on. Those in `own` are in no other block's."""

    levels: np.ndarray
    first: int
    own: range


def blocks(analysis: Analysis, path: Path, margin: int) -> Iterator[Block]:
    """Overlapping by `margin` frames, with background beyond the recording's ends."""

    def block(power: np.ndarray, start: int, stop: int) -> Block:
        before = min(start, margin)
        padding = margin - before, stop - start + margin - (len(power) - before)
        levels = np.pad(
            analysis.above_background(power), (padding, (0, 0)), constant_values=np.log(2)
        )
        return Block(levels, start - margin, range(start, stop))

    size, start = max(_BLOCK_FRAMES, 4 * margin), 0
    held = np.zeros((0, analysis.filters.shape[1]), np.float32)
    for frames in analysis.frames(path):
        held = np.concatenate([held, frames])
        while (
            len(held) >= 2 * size
        ):  # so that the last block too is long enough to show its background
            stop = min(start, margin) + size
            yield block(held[: stop + margin], start, start + size)
            held, start = held[stop - margin :], start + size
    if len(held):
        yield block(held, start, start + len(held) - min(start, margin))


def patches(
    levels: np.ndarray, start: np.ndarray, stop: np.ndarray, frames: int = PATCH_FRAMES
) -> np.ndarray:
    """`(spans, frames, bands)`: each span of frames, with its context, stretched to one size."""
    edges = start[:, None] + (stop - start)[:, None] * np.linspace(
        -CONTEXT, 1 + CONTEXT, frames + 1
    )
    edges = edges.clip(0, len(levels) - 1e-6)
    whole = edges.astype(int)
    totals = (
        np.cumsum(levels, axis=0, dtype=float)[whole]
        - levels[whole] * (1 - edges + whole)[..., None]
    )
    return (np.diff(totals, axis=1) / np.diff(edges).clip(1e-6)[..., None]).astype(np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors `(..., width)` scaled to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)


def shapes(cut: np.ndarray) -> np.ndarray:
    """Patches as vectors whose products are correlations."""
    flat = cut.reshape(len(cut), np.prod(cut.shape[1:]))
    return unit(flat - flat.mean(1, keepdims=True))


def correlation(levels: np.ndarray, template: np.ndarray) -> np.ndarray:
    """`(frames,)`: with `template` `(length, bands)` centred on each frame's start."""
    length = len(template)
    padded = np.pad(levels, ((length // 2, (length - 1) // 2), (0, 0)))
    by_frame = shapes(template[None]).reshape(template.shape) @ padded.T
    products = sum(row[shift : shift + len(levels)] for shift, row in enumerate(by_frame))
    mean, square = (uniform_filter1d(x.mean(1, dtype=float), length) for x in (levels, levels**2))
    return products / np.sqrt(template.size * (square - mean**2).clip(1e-4))


def propose(block: Block, templates: Iterable[np.ndarray], frame_seconds: float) -> Spans:
    """The best-matching place in each stretch, with the length of the template that matches."""
    templates = list(templates)
    scores = np.array([correlation(block.levels, template) for template in templates])
    best = scores.max(0)
    centres = np.flatnonzero((best == maximum_filter1d(best, FRAMES_PER_EVENT + 1)) & (best > 0.05))
    centres = centres[
        (centres + block.first >= block.own.start) & (centres + block.first < block.own.stop)
    ]
    lengths = np.array([len(template) for template in templates])[scores[:, centres].argmax(0)]
    middle, half = centres + lengths % 2 / 2, lengths / (1 + 2 * CONTEXT) / 2
    vectors = shapes(patches(block.levels, middle - half, middle + half))
    return Spans(
        (block.first + middle - half) * frame_seconds,
        (block.first + middle + half) * frame_seconds,
        vectors,
    )
