"""Figures of one system's results. They use no global state of matplotlib's."""

import io
import warnings
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from sedmeta.core.events import Events

COLOURS = matplotlib.color_sequences["tab10"]


def new_figure(width: float = 6.0, height: float = 3.8) -> Figure:
    """An empty figure, with its size in inches."""
    return Figure((width, height), dpi=110, layout="constrained")


def tidy(axes: Axes, x: str, y: str, title: str = "") -> None:
    """Label the axes, and give them a light frame and grid."""
    axes.set(xlabel=x, ylabel=y, title=title)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def as_png(figure: Figure) -> bytes:
    """The content of a PNG file. All text is drawn as it is written."""
    for text in figure.findobj(Text):
        text.set_parse_math(False)  # a label with dollar signs is not a formula
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the font may lack a label's script
        figure.savefig(content, format="png")
    return content.getvalue()


def roc_figure(curves: Mapping[str, Sequence[Sequence]]) -> Figure:
    """A panel for each scenario, from each system's table of `DetectionScores.roc`."""
    scenarios = next(iter(curves.values()))[0][1:]
    figure = new_figure(4.5 * len(scenarios))
    for column, axes in enumerate(figure.subplots(1, len(scenarios), squeeze=False)[0], 1):
        for system, (_, *rows) in curves.items():
            values = np.array(rows, float)
            axes.step(values[:, 0], values[:, column], where="post", label=system)
        tidy(
            axes,
            "effective false positives an hour",
            "effective true positive rate",
            scenarios[column - 1].upper(),
        )
        axes.set(xlim=(0, 100), ylim=(0, 1))
    figure.axes[0].legend(frameon=False, fontsize="small")
    return figure


def confusion_figure(counts: np.ndarray, truths: Sequence[str], answers: Sequence[str]) -> Figure:
    """A confusion matrix, from `counts` `(truths, answers)`, as shares of each row."""
    side = min(14.0, 3 + 0.3 * len(truths))
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    figure.colorbar(
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of the row", shrink=0.7
    )
    if len(truths) <= 50:
        axes.set_xticks(range(len(answers)), answers, rotation=90)
        axes.set_yticks(range(len(truths)), truths)
    axes.set(xlabel="predicted", ylabel="true")
    return figure


def timeline_figure(
    tracks: Mapping[str, Events],
    classes: Sequence[str],
    seconds: float,
    title: str,
    spectrogram: np.ndarray | None = None,
    band_hertz: np.ndarray | None = None,
) -> Figure:
    """One clip's events, in a row for each class and a colour for each track.

    `spectrogram` is `(bands, frames)`, and goes above them.
    """
    present = sorted({label for events in tracks.values() for label in events.label.tolist()})
    height = min(12.0, 0.6 + max(1, len(present)) * (0.15 + 0.13 * len(tracks)))
    heights = [height] if spectrogram is None else [2.0, height]
    figure = new_figure(9, sum(heights) + 0.8)
    *above, axes = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[
        :, 0
    ]
    if spectrogram is not None:
        floor = max(spectrogram.min(), spectrogram.max() - 70)
        above[0].imshow(
            spectrogram,
            "magma",
            aspect="auto",
            origin="lower",
            extent=(0, seconds, 0, len(spectrogram)),
            vmin=floor,
        )
        above[0].set_ylabel("mel band" if band_hertz is None else "kHz")
        if band_hertz is not None:
            ticks = np.linspace(0, len(band_hertz) - 1, 5).astype(int)
            above[0].set_yticks(ticks + 0.5, [f"{hertz / 1000:.1f}" for hertz in band_hertz[ticks]])
    thickness = 0.8 / len(tracks)
    for track, (name, events) in enumerate(tracks.items()):
        colour = "0.25" if name == "truth" else COLOURS[(track - ("truth" in tracks)) % 10]
        axes.fill_between([], [], color=colour, label=name)
        for row, label in enumerate(present):
            own = events[events.label == label]
            bars = list(zip(own.onset, own.length, strict=True))
            axes.broken_barh(
                bars, (row - 0.4 + track * thickness, 0.9 * thickness), color=colour, linewidth=0.3
            )
    axes.set_yticks(range(len(present)), [classes[label] for label in present])
    axes.set(xlim=(0, seconds), ylim=(max(1, len(present)) - 0.5, -0.5), xlabel="seconds")
    axes.grid(axis="x", alpha=0.25)
    figure.axes[0].set_title(title)
    if len(tracks) > 1:
        figure.legend(loc="outside right center", frameon=False, fontsize="small")
    return figure
