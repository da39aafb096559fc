"""Where a clean clip holds sound."""

import numpy as np

_FRAME_SECONDS = 0.01


def active_spans(
    samples: np.ndarray, rate: int, gap: float = 0.3, decibels: float = 20
) -> list[tuple[int, int]]:
    """Sample ranges within `decibels` of the loudest 10 ms, joined across gaps under `gap` s."""
    frame = max(1, min(round(_FRAME_SECONDS * rate), len(samples)))
    power = np.square(samples[: len(samples) // frame * frame]).reshape(-1, frame).mean(1)
    starts = frame * np.flatnonzero(power > power.max() / 10 ** (decibels / 10))
    runs = np.split(starts, 1 + np.flatnonzero(np.diff(starts) - frame >= round(gap * rate)))
    return [(int(run[0]), int(run[-1]) + frame) for run in runs if len(run)]
