"""Figures that compare systems. Each function gives nothing where it has nothing to show."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.figures import new_figure, roc_figure, tidy, timeline_figure
from sedmeta.studies.reports.results import Comparison, System, estimate
from sedmeta.tables.delimited import read_table
from sedmeta.tables.events import read_event_table
from sedmeta.tables.references import read_reference
from sedmeta.tables.system_outputs import read_detections

Figures = Iterator[tuple[str, Figure]]
_MOST_LINES = 10
_TIMELINES = 3


def all_figures(comparison: Comparison) -> Figures:
    """Each figure that the comparison has the results for, with a name for its file."""
    for make in (_sweep, _learning_curves, _task_weights, _roc, _timelines):
        yield from make(comparison)


def _sweep(comparison: Comparison) -> Figures:
    """Results against each numeric setting, with a line for each value of the other settings."""
    systems = comparison.systems
    for option in systems[0].setting:
        values = [system.setting.get(option) for system in systems]
        if not all(type(value) in (int, float) for value in values) or len(set(values)) < 2:
            continue
        lines: dict[str, list[System]] = {}
        for system in sorted(systems, key=lambda system: system.setting[option]):
            others = " ".join(
                str(value) for name, value in system.setting.items() if name != option
            )
            lines.setdefault(others, []).append(system)
        figure = new_figure()
        axes = figure.subplots()
        for others, members in lines.items():
            for metric in comparison.metrics if len(lines) == 1 else [comparison.headline]:
                means, intervals, *_ = zip(
                    *(estimate(system, metric) for system in members), strict=True
                )
                places, errors = (
                    [system.setting[option] for system in members],
                    [i or 0 for i in intervals],
                )
                axes.errorbar(
                    places, means, errors, marker="o", capsize=3, label=f"{others} {metric}".strip()
                )
        axes.set_xticks(sorted({system.setting[option] for system in systems}))
        tidy(axes, option, "test result, with its 95% interval")
        axes.legend(frameon=False, fontsize="small")
        yield option, figure


def _series(system: System, name: str) -> tuple[list[int], list[float]]:
    """The mean over seeds, at each step."""
    logged: dict[int, list[float]] = {}
    for run in system.runs.values():
        for step, row in run.history.items():
            if name in row:
                logged.setdefault(step, []).append(row[name])
    return sorted(logged), [float(np.mean(logged[step])) for step in sorted(logged)]


def _learning_curves(comparison: Comparison) -> Figures:
    systems = [system for system in comparison.systems if system.first.history][:_MOST_LINES]
    if not systems:
        return
    figure = new_figure(11)
    training, validation = figure.subplots(1, 2)
    for system in systems:
        steps, losses = _series(system, "train/loss")
        groups = np.array_split(np.array([steps, losses]).T, max(1, min(len(steps), 30)))
        training.plot(*np.array([group.mean(0) for group in groups]).T, label=system.name)
        validation.plot(*_series(system, f"val/{comparison.headline}"), marker="o")
    tidy(training, "step", "training loss")
    tidy(validation, "step", f"validation {comparison.headline}")
    figure.legend(loc="outside right center", frameon=False, fontsize="small")
    yield "learning", figure


def task_weights(system: System) -> np.ndarray:
    """`(steps, 2, tasks)`: each task's loss and weight, as multiples of its step's mean."""
    rows = [
        row
        for run in system.runs.values()
        for row in run.history.values()
        if "task_weight/0" in row
    ]
    values = np.array(
        [
            [
                [v for k, v in row.items() if k.startswith(f"task_{kind}/")]
                for kind in ("loss", "weight")
            ]
            for row in rows
        ]
    )
    return values / values.mean(-1, keepdims=True) if rows else np.zeros((0, 2, 0))


def _task_weights(comparison: Comparison) -> Figures:
    points = {
        system.name: task_weights(system).transpose(1, 0, 2).reshape(2, -1)
        for system in comparison.systems
    }
    uneven = [(name, own) for name, own in points.items() if own.size and np.ptp(own[1]) > 1e-3][:4]
    if not uneven:
        return
    figure = new_figure(1 + 3.2 * len(uneven))
    for axes, (name, own) in zip(
        figure.subplots(1, len(uneven), sharey=True, squeeze=False)[0], uneven, strict=True
    ):
        axes.scatter(*own[:, evenly_spaced(3000, own.shape[1])], s=6, alpha=0.35, linewidths=0)
        tidy(axes, "task loss / step's mean", "")
        axes.set_title(f"{name}\ncorrelation {np.corrcoef(own)[0, 1]:+.2f}", fontsize="medium")
    figure.axes[0].set_ylabel("task weight / step's mean")
    yield "task_weights", figure


def _detectors(comparison: Comparison) -> list[System]:
    return [s for s in comparison.systems if (s.first.folder / "psd_roc.csv").is_file()][
        :_MOST_LINES
    ]


def _roc(comparison: Comparison) -> Figures:
    columns, curves = ("efpr", "psds1", "psds2"), {}
    for system in _detectors(comparison):
        tables = (
            read_table(run.folder / "psd_roc.csv", dict.fromkeys(columns, ()))
            for run in system.runs.values()
        )
        curves[system.name] = [
            columns,
            *np.array([table.numbers(*columns) for table in tables]).mean(0).T,
        ]
    if curves:
        yield "psd_roc", roc_figure(curves)


def _timelines(comparison: Comparison) -> Figures:
    """Evenly spaced clips among those with several events, for each system's first seed."""
    systems = _detectors(comparison)
    if not systems:
        return
    folder = systems[0].first.folder
    reference = read_reference(
        read_event_table(folder / "truth.tsv"), folder / "durations.tsv", lambda _: None
    )
    assert reference.durations is not None
    tracks = {"truth": reference.events}
    for system in systems:
        tracks[system.name] = read_detections(
            system.first.folder / "detections.tsv", reference, lambda _: None, known_only=True
        )
    counts = np.bincount(reference.events.clip)
    busy = np.flatnonzero(counts >= min(3, int(counts.max())))
    for number, clip in enumerate(busy[evenly_spaced(_TIMELINES, len(busy))], 1):
        own = {name: events[events.clip == clip] for name, events in tracks.items()}
        yield (
            f"timeline{number}",
            timeline_figure(
                own, reference.classes, reference.durations[clip], reference.clips[clip]
            ),
        )
