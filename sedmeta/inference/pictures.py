"""A recording's spectrogram, with the events found in it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sedmeta._utils.files import atomic_write
from sedmeta.audio.decoding import inspect_audio
from sedmeta.core.events import Events
from sedmeta.figures import as_png, timeline_figure
from sedmeta.inference.batch import Input
from sedmeta.inference.find.analysis import Analysis

_COLUMNS = 1500


def draw_recording(item: Input, events: Events, classes: Sequence[str], path: Path) -> None:
    """Write a PNG of the recording's spectrogram, with its `events` below."""
    seconds, rate, _ = inspect_audio(item.path)
    window = 2 ** int(np.log2(0.04 * rate))
    pool = max(1, int(seconds * rate / (window // 2) / _COLUMNS))
    analysis = Analysis(rate, window, window // 2, pool, 0, rate / 2, bands=96)
    frames = list(analysis.frames(item.path))
    levels = 10 * np.log10(np.concatenate(frames).T + 1e-12) if frames else None
    title = item.name.encode(errors="backslashreplace").decode()  # it may not be UTF-8
    with atomic_write(path) as file:
        file.write(
            as_png(
                timeline_figure(
                    {"detected": events}, classes, seconds, title, levels, analysis.centres
                )
            )
        )
