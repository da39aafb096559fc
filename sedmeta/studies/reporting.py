"""`sedmeta report`: find finished runs, and group them into comparisons."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sedmeta._utils.files import read_json
from sedmeta.config.merging import flattened
from sedmeta.config.yaml_files import read_yaml
from sedmeta.core.errors import require, some_of
from sedmeta.runs.folder import FREE_OF_RESULTS, RunFolder, read_history
from sedmeta.studies.reports.documents import write_report
from sedmeta.studies.reports.resamples import read_resamples
from sedmeta.studies.reports.results import Comparison, Run, System
from sedmeta.studies.sweeps import SETTING

log = logging.getLogger(__name__)


def report(folders: Sequence[str | Path], out: str | Path = "report") -> Path:
    """Write tables and figures of the runs in `folders` to `out`, and return its page.

    Each folder of runs is a section; run folders that are named themselves share one.
    """
    out = Path(out).expanduser()
    require(
        not out.exists()
        or (out / "report.html").exists()
        or (out.is_dir() and not any(out.iterdir())),
        f"{out} exists and is not a report. Choose another --out.",
    )
    sections: dict[str, list[RunFolder]] = {}
    named = [folders] if isinstance(folders, str | Path) else folders
    for folder in (Path(name).expanduser() for name in named):
        runs = [RunFolder(record.parent) for record in sorted(folder.rglob("run.json"))]
        if unfinished := [run.path for run in runs if not run.results.exists()]:
            log.info(f"Left out, as they are not finished: {some_of(unfinished)}.")
        require(len(runs) > len(unfinished), f"{folder} holds no finished run.")
        title = "runs" if (folder / "run.json").exists() else folder.resolve().name
        sections.setdefault(title, []).extend(run for run in runs if run.results.exists())
    return write_report(
        [c for title, runs in sections.items() for c in _comparisons(title, runs)], out
    )


def _comparisons(title: str, runs: list[RunFolder]) -> list[Comparison]:
    configs = {run: flattened(read_yaml(run.config)) for run in runs}
    presets = {run: run.read_record()["preset"] for run in runs}
    swept = {
        run: read_json(file) for run in runs if (file := run.path.with_name(SETTING)).is_file()
    }
    groups: dict[tuple[str, str], dict[str, System]] = {}
    for run in sorted(runs, key=lambda run: swept.get(run, {}).get("position", 0)):
        peers = [configs[other] for other in runs if presets[other] == presets[run]]
        setting = swept[run]["setting"] if run in swept else _differences(configs[run], peers)
        name = _name(presets[run], setting)
        own = _read_run(run.path / "test", run.results, read_history(run.history))
        tested = {(configs[run].get("data.layout", "data"), configs[run].get("data.root", "")): own}
        for results in sorted(run.path.glob("tests/*/metrics.json")):
            tested[results.parent.name, ""] = _read_run(results.parent, results, {})
        for corpus, result in tested.items():
            system = groups.setdefault(corpus, {}).setdefault(
                name, System(name, presets[run], setting)
            )
            seed = configs[run]["seed_everything"]
            if seed in system.runs:
                log.info(f"Left out, as it repeats the seed of another run: {run.path}.")
            system.runs.setdefault(seed, result)
    layouts = [layout for layout, _ in groups]
    return [
        Comparison(
            f"{title}: {layout}" + f" in {root}" * (layouts.count(layout) > 1),
            layout,
            list(systems.values()),
        )
        for (layout, root), systems in groups.items()
    ]


def _read_run(outputs: Path, results: Path, history: dict[int, dict[str, float]]) -> Run:
    return Run(outputs, read_json(results), history, read_resamples(outputs))


def _differences(config: dict[str, Any], peers: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        name: value
        for name, value in config.items()
        if not name.startswith((*FREE_OF_RESULTS, "seed_everything"))
        and any(peer.get(name, value) != value for peer in peers)
    }


def _name(preset: str, setting: dict[str, Any]) -> str:
    parts = [str(setting.get("variant", preset))]
    others = {name: value for name, value in setting.items() if name not in ("variant", "preset")}
    parts += [
        f"{name.removesuffix('.class_path').rpartition('.')[2]}={value}"
        for name, value in others.items()
    ]
    return " ".join(parts)
