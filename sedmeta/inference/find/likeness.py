"""How alike two sounds look: the correlation of their patches of spectrogram."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import correlate1d, uniform_filter1d

from sedmeta.inference.find.network import QUIET

PATCH_FRAMES = 14
CONTEXT = 0.2  # of an event's length, on each side: where it starts and ends is part of its look
_TEMPLATE_CONTEXT = 2  # frames
_BACKGROUND = np.log(2)


def levels(contrast: np.ndarray) -> np.ndarray:
    """`(frames, bands)`: as the eye would see it."""
    return np.log1p(np.maximum(contrast, QUIET))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors `(..., width)` scaled to length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)


def shapes(level: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """`(spans, 14 * bands)`: each with its context, stretched to one size.

    Their products are correlations.
    """
    start, length = spans[:, :1], np.diff(spans)
    edges = start + length * np.linspace(-CONTEXT, 1 + CONTEXT, PATCH_FRAMES + 1)
    inside = edges.clip(0, len(level) - 1e-6)
    whole = inside.astype(int)
    totals = np.cumsum(level, axis=0, dtype=float)[whole]
    totals += (edges - inside)[..., None] * _BACKGROUND
    totals -= (1 - inside + whole)[..., None] * level[whole]
    flat = np.diff(totals, axis=1).reshape(len(spans), PATCH_FRAMES * level.shape[1])
    return unit(flat - flat.mean(1, keepdims=True)).astype(np.float32)


def _blurred(level: np.ndarray) -> np.ndarray:
    return correlate1d(level, [1 / 6, 2 / 3, 1 / 6], axis=1)


def cut_templates(level: np.ndarray, spans: np.ndarray) -> list[np.ndarray]:
    """Each span `(frames, bands)` at its own length, with a little context, for `correlations`."""
    padded = np.pad(level, ((_TEMPLATE_CONTEXT,) * 2, (0, 0)), constant_values=_BACKGROUND)
    cuts = (
        _blurred(padded[start : max(start + 1, stop) + 2 * _TEMPLATE_CONTEXT])
        for start, stop in spans.round().astype(int)
    )
    return [unit((cut - cut.mean()).ravel()).reshape(cut.shape) for cut in cuts]


def correlations(level: np.ndarray, templates: Sequence[np.ndarray]) -> np.ndarray:
    """`(templates, frames)`: with each one centred on each frame's start."""
    reach = max(map(len, templates)) // 2
    padded = np.pad(_blurred(level), ((reach, reach), (0, 0)), constant_values=_BACKGROUND)
    moments = np.array([padded.mean(1), (padded**2).mean(1)], float)
    found = np.zeros((len(templates), len(level)), np.float32)
    for own, template in zip(found, templates, strict=True):
        for shift, row in enumerate(template @ padded.T, reach - len(template) // 2):
            own += row[shift : shift + len(level)]
        mean, square = uniform_filter1d(moments, len(template))[:, reach:-reach]
        own /= np.sqrt(template.size * (square - mean**2).clip(1e-3))
    return found


def middles(spans: np.ndarray) -> list[slice]:
    """The frames of each span at which a template that matches it could be centred."""
    inner = spans[:, :1] + np.diff(spans) * [0.2, 0.8]
    return [slice(first, last + 1) for first, last in inner.astype(int).tolist()]


def aligned(matches: np.ndarray, templates: Sequence[np.ndarray], spans: np.ndarray) -> np.ndarray:
    """`(spans, 2)`: where the best template fits each, given their `correlations`."""
    found = []
    for middle in middles(spans):
        own = matches[:, middle]
        best, frame = divmod(int(own.argmax()), own.shape[1])
        length = len(templates[best])
        start = middle.start + frame - length // 2
        found.append((start + _TEMPLATE_CONTEXT, start + length - _TEMPLATE_CONTEXT))
    return np.reshape(found, (-1, 2))
