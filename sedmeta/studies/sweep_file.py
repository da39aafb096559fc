"""Reading a sweep file."""

import datetime
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedmeta.config.merging import flattened
from sedmeta.config.yaml_files import Config, read_yaml
from sedmeta.core.errors import require, suggestion

MAX_RUNS = 10_000
_SECTIONS = ("options", "variants", "grid", "also_test")
_KEYS = ("description", "seeds", *_SECTIONS)


@dataclass(frozen=True)
class SweepFile:
    """What a sweep asks for. Options go by their names on the command line."""

    path: Path
    seeds: list[int]
    options: Config
    variants: dict[Any, Config]  # one, named None, if the file has none
    grid: dict[str, list]
    also_test: dict[str, str]  # from a data preset to the layout whose runs are tested on it


def read_sweep(path: Path, seeds: list[int] | None = None) -> SweepFile:
    """The content of a YAML file. `seeds` take the place of its own."""
    spec = read_yaml(path)
    for key in spec:
        require(key in _KEYS, f"{path}: there is no key {key}.{suggestion(str(key), _KEYS)}")
    options, variants, grid, also_test = (_section(path, key, spec.get(key)) for key in _SECTIONS)
    variants = {
        _as_name(name): flattened(_section(path, f"the variant {name}", own))
        for name, own in (variants or {None: {}}).items()
    }
    grid = {name: _listed(values) for name, values in flattened(grid).items()}
    for name, values in grid.items():
        require(values, f"{path}: the grid has no values for {name}.")
    for own in (flattened(options), grid, *variants.values()):
        require("seed_everything" not in own, f"{path}: list the seeds under `seeds`.")
    seeds = seeds or _listed(spec.get("seeds", 0))
    require(
        seeds and all(type(seed) is int and seed >= 0 for seed in seeds),
        f"{path}: seeds must be a list of whole numbers from 0 up, such as [0, 1, 2].",
    )
    seeds = list(dict.fromkeys(seeds))
    require(
        math.prod(map(len, (seeds, variants, *grid.values()))) <= MAX_RUNS,
        f"{path} asks for over {MAX_RUNS} runs, the limit.",
    )
    return SweepFile(path, seeds, flattened(options), variants, grid, also_test)


def _section(path: Path, name: str, content: Any) -> dict:
    require(isinstance(content, dict | None), f"{path}: {name} must hold lines of `name: value`.")
    return content or {}


def _as_name(key: Any) -> Any:
    """YAML reads a name such as 2024-05-01 as a date."""
    return str(key) if isinstance(key, datetime.date) else key


def _listed(values: Any) -> list:
    return values if isinstance(values, list) else [values]
