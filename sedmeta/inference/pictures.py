"""A recording's spectrogram, with the events found in it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sedmeta._utils.files import atomic_write
from sedmeta.audio.decoding import inspect_audio, stream_audio
from sedmeta.audio.spectrogram import in_bands, pooled_power
from sedmeta.core.events import Events
from sedmeta.figures import as_png, timeline_figure
from sedmeta.inference.batch import Input
from sedmeta.tables.annotations import Annotation

_COLUMNS, _BANDS = 1500, 96


def draw_recording(item: Input, found: Sequence[Annotation], path: Path) -> None:
    """Write a PNG of the recording's spectrogram, with a row for each label's events below."""
    seconds, rate, _ = inspect_audio(item.path)
    window = 2 ** int(np.log2(0.04 * min(rate, 96_000)))
    pool = max(1, int(seconds * rate / (window // 2) / _COLUMNS))
    power = pooled_power(stream_audio(item.path, rate), window, window // 2, pool)
    # Evenly spaced in the square root of the frequency, which suits whales and bats alike.
    edges = np.linspace(0, 1, _BANDS + 1) ** 2 / 2
    centres = rate * (edges[:-1] + edges[1:]) / 2
    levels = 10 * np.log10(in_bands(power, edges).T + 1e-12) if len(power) else None
    labels = {label: n for n, label in enumerate(sorted({event.label for event in found}))}
    events = Events.from_rows((0, labels[e.label], e.onset, e.offset) for e in found)
    title = item.name.encode(errors="backslashreplace").decode()  # it may not be UTF-8
    rows = [label or "events" for label in labels]
    figure = timeline_figure({"detected": events}, rows, seconds, title, levels, centres)
    with atomic_write(path) as file:
        file.write(as_png(figure))
