"""From a sweep file to the runs that it asks for."""

import itertools
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedmeta.config.presets import EXPERIMENTS, flattened, load_preset, read_yaml
from sedmeta.core.errors import SedmetaError, require, some_of, suggestion

log = logging.getLogger(__name__)

SWEEPS = EXPERIMENTS / "sweeps"
MAX_RUNS = 10_000
_KEYS = ("description", "seeds", "options", "variants", "grid", "also_test")


@dataclass(frozen=True)
class Job:
    preset: str
    folder: Path
    options: dict[str, Any]
    setting: dict[str, Any]  # what sets it apart from the sweep's other runs, besides the seed
    other_tests: dict[str, str]  # data presets, and their roots


def sweep_names() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SWEEPS.glob("*.yml"))}


def plan_sweep(
    sweep: str | Path, out: Path, roots: Mapping[str, str | Path], seeds: list[int] | None
) -> list[Job]:
    """`roots` gives each layout's folder; the key "" stands for the sweep's first layout."""
    path = sweep_names().get(str(sweep), Path(sweep))
    require(
        path.is_file(),
        f"There is no sweep {sweep}.{suggestion(str(sweep), sweep_names())} "
        "`sedmeta list --sweeps` shows them.",
    )
    spec = read_yaml(path)
    for key, value in spec.items():
        require(key in _KEYS, f"{path}: there is no key {key}.{suggestion(str(key), _KEYS)}")
        require(
            key in _KEYS[:2] or isinstance(value, dict),
            f"{path}: {key} must hold lines of `name: value`.",
        )
    seeds = seeds or _listed(spec.get("seeds", 0))
    require(
        all(isinstance(seed, int) and seed >= 0 for seed in seeds),
        f"{path}: seeds must be a list of whole numbers.",
    )
    grid = {name: _listed(values) for name, values in flattened(spec.get("grid", {})).items()}
    variants = spec.get("variants") or {None: {}}
    axes = [variants, *grid.values()]
    combinations = list(itertools.islice(itertools.product(*axes), MAX_RUNS + 1))
    require(
        len(combinations) * len(seeds) <= MAX_RUNS,
        f"{path} asks for over {MAX_RUNS} runs, the limit.",
    )

    places = {name: str(Path(root).expanduser().resolve()) for name, root in roots.items()}
    jobs, lacking = [], set()
    for variant, *values in combinations:
        chosen = dict(zip(grid, values, strict=True))
        options = flattened(spec.get("options", {})) | flattened(variants[variant] or {}) | chosen
        if "preset" not in options:
            raise SedmetaError(f"{path} names no preset, under options, variants or grid.")
        preset = str(options.pop("preset"))
        preset = (
            str((path.parent / preset).resolve()) if preset.endswith((".yaml", ".yml")) else preset
        )
        data = flattened(load_preset(preset)) | options
        layout = data.get("data.layout")
        if "" in places:
            places.setdefault(str(layout), places.pop(""))
        root = places.get(str(layout), data.get("data.root"))
        if root is None:
            lacking.add(layout)
            continue
        setting = ({} if variant is None else {"variant": variant}) | chosen
        tests = {
            name: places[name]
            for name, on in spec.get("also_test", {}).items()
            if on == layout and name in places
        }
        for seed in dict.fromkeys(seeds):
            own = {**options, "data.root": root, "seed_everything": seed}
            jobs.append(
                Job(preset, out / _folder_name(setting) / f"seed{seed}", own, setting, tests)
            )
    require(jobs, f"Say where the data is, with --root {next(iter(lacking), 'NAME')}=FOLDER.")
    require(
        len({job.folder for job in jobs}) == len(jobs),
        f"{path} has settings whose names come out the same.",
    )
    if lacking:
        corpora = some_of(sorted(map(str, lacking)))
        log.info(f"Left out, for want of --root NAME=FOLDER: the runs on {corpora}.")
    return jobs


def _listed(values: Any) -> list:
    return values if isinstance(values, list) else [values]


def _folder_name(setting: dict[str, Any]) -> str:
    parts = (
        str(v) if k in ("variant", "preset") else f"{k.rpartition('.')[2]}={v}"
        for k, v in setting.items()
    )
    return ",".join(re.sub(r"[^\w.=+-]+", "_", part).strip("._") for part in parts)[:200] or "runs"
