"""From a sweep file and the command line to the runs that they ask for."""

import functools
import itertools
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sedmeta.config.arguments import as_arguments, named_values
from sedmeta.config.merging import flattened
from sedmeta.config.presets import EXPERIMENTS, load_preset
from sedmeta.config.yaml_files import Config
from sedmeta.core.errors import require, some_of, suggestion
from sedmeta.studies.sweep_file import SweepFile

log = logging.getLogger(__name__)

SWEEPS = EXPERIMENTS / "sweeps"
_ONE_DEVICE = {"trainer.devices": 1, "trainer.num_nodes": 1}


@dataclass(frozen=True)
class Job:
    """One run of a sweep."""

    preset: str
    folder: Path
    arguments: list[str]  # the options of `fit`
    setting: dict[str, Any]  # what sets it apart from the sweep's other runs, besides the seed
    other_tests: dict[str, str]  # data presets, and their roots

    @property
    def name(self) -> str:
        """Its folder within the sweep's."""
        return "/".join(self.folder.parts[-2:])

    def named_modules(self) -> list[str]:
        """The modules of the classes that the user's own options name, and so allow."""
        values = [*flattened(load_preset(self.preset)).values()]
        values += [argument.rpartition("=")[2] for argument in self.arguments]
        paths = (re.fullmatch(r"([A-Za-z_][\w.]*)\.[A-Z]\w*", str(value)) for value in values)
        return sorted({path[1] for path in paths if path and not path[1].startswith("sedmeta.")})


def sweep_names() -> dict[str, Path]:
    """The built-in sweeps' files, by name."""
    return {path.stem: path for path in sorted(SWEEPS.glob("*.yml"))}


def find_sweep(sweep: str | Path) -> Path:
    """The file of a built-in sweep, or the user's own."""
    path = sweep_names().get(str(sweep), Path(sweep).expanduser())
    require(
        path.is_file(),
        f"There is no sweep {sweep}.{suggestion(str(sweep), sweep_names())} "
        "`sedmeta list --sweeps` shows them.",
    )
    return path


def plan_sweep(
    sweep: SweepFile, out: Path, roots: Mapping[str, str | Path], arguments: list[str]
) -> list[Job]:
    """The sweep's runs, each with a folder in `out` and the command line's `arguments`.

    `roots` gives each layout's folder; the key "" stands for the sweep's first layout.
    """
    places = {name: str(Path(root).expanduser().resolve()) for name, root in roots.items()}
    preset_options = functools.cache(lambda preset: flattened(load_preset(preset)))
    typed = named_values(arguments)
    jobs, layouts = [], {}
    for variant, *values in itertools.product(sweep.variants, *sweep.grid.values()):
        chosen = dict(zip(sweep.grid, values, strict=True))
        options = _ONE_DEVICE | sweep.options | sweep.variants[variant] | chosen
        preset = _take_preset(sweep.path, options)
        require(
            all(str((options | typed)[name]) == "1" for name in _ONE_DEVICE),
            "Each run of a sweep has one device. For several runs at a time, use --jobs.",
        )
        data = preset_options(preset) | options
        layout = str(data.get("data.layout"))
        if "" in places:
            require(layout not in places, f"Give {layout} either --data.root or --root, not both.")
            places[layout] = places.pop("")
        layouts[layout] = root = places.get(layout, data.get("data.root"))
        if root is None:
            continue
        setting = ({} if variant is None else {"variant": variant}) | chosen
        tests = {n: places[n] for n, on in sweep.also_test.items() if on == layout and n in places}
        varied = {name: value for name, value in chosen.items() if name != "preset"}
        common = [*as_arguments(options | {"data.root": root}), *arguments, *as_arguments(varied)]
        for seed in sweep.seeds:
            folder = out / _folder_name(setting) / f"seed{seed}"
            jobs.append(Job(preset, folder, [*common, f"--seed_everything={seed}"], setting, tests))
    require(jobs, f"Say where the data is, with --root {next(iter(layouts))}=FOLDER.")
    require(
        len({job.folder for job in jobs}) == len(jobs),
        f"{sweep.path} has settings whose names come out the same.",
    )
    _mention_what_is_unused(sweep, layouts, places, typed)
    return jobs


def _take_preset(path: Path, options: Config) -> str:
    require("preset" in options, f"{path} names no preset, under options, variants or grid.")
    preset = str(options.pop("preset"))
    is_file = preset.lower().endswith((".yaml", ".yml"))
    return str((path.parent / Path(preset).expanduser()).resolve()) if is_file else preset


def _mention_what_is_unused(
    sweep: SweepFile, layouts: dict[str, Any], places: dict[str, str], typed: dict[str, str]
) -> None:
    for name, layout in sweep.also_test.items():
        require(
            isinstance(layout, str) and layout in layouts,
            f"{sweep.path}: also_test asks for {name} after {layout}, on which no run trains.",
        )
    lacking = {name for name, root in layouts.items() if root is None}
    in_variants = {name for options in sweep.variants.values() for name in options}
    notes = {
        "Left out, for want of --root NAME=FOLDER: the runs on": lacking,
        "Left out, for want of --root NAME=FOLDER: the tests on": set(sweep.also_test) - {*places},
        "The sweep has no use for the --root of": set(places) - {*layouts, *sweep.also_test},
        "The sweep's own values win over the command line's for": set(typed)
        & {*sweep.grid, "seed_everything"},
        "The command line wins over the variants for": set(typed) & in_variants - set(sweep.grid),
    }
    for note, names in notes.items():
        if names:
            log.info(f"{note} {some_of(sorted(map(str, names)))}.")


def _folder_name(setting: dict[str, Any]) -> str:
    parts = (
        str(v) if k in ("variant", "preset") else f"{k.rpartition('.')[2]}={v}"
        for k, v in setting.items()
    )
    return ",".join(re.sub(r"[^\w.=+-]+", "_", part).strip("._") for part in parts)[:200] or "runs"
