"""A stored run keeps the defaults and the preset that it began with, where those have changed."""

from pathlib import Path

from sedmeta.checkpoints.migrations import EARLIER_DEFAULTS, with_earlier_defaults
from sedmeta.config.arguments import as_arguments, named_values, prepared_for
from sedmeta.config.merging import flattened
from sedmeta.config.parser import Setup
from sedmeta.config.presets import EXPERIMENTS, preset_names, preset_with_data
from sedmeta.config.yaml_files import Config, read_yaml
from sedmeta.runs.folder import RunFolder


def setup_for(
    run: RunFolder, preset: str | Path, arguments: list[str], data: str | Path | None = None
) -> Setup:
    """The options with which a command starts or continues `run`."""
    config = preset_with_data(_kept_preset(run, preset), data)
    return Setup(config, arguments + _kept_settings(run, preset, config, arguments))


def _kept_preset(run: RunFolder, preset: str | Path) -> str | Path:
    """A preset that has changed since 0.1.0 has its form of that time in `_earlier`."""
    if not run.has_progress or preset not in preset_names(EXPERIMENTS / "_earlier"):
        return preset
    # Only 0.1.0 noted no fast paths. The record tells, as a resume rewrites all else.
    starts = run.read_record().get("starts", [])
    return f"_earlier/{preset}" if starts and "fast_paths" not in starts[0] else preset


def _kept_settings(
    run: RunFolder, preset: str | Path, config: Config, arguments: list[str]
) -> list[str]:
    """Options for those that the `preset`, which holds `config`, and the `arguments` leave open.

    They come from `run` if it has begun, or else from the run whose `config.yaml` is the preset.
    """
    if not run.has_progress:
        run = RunFolder(Path(preset).expanduser().parent)
        if Path(preset).name != run.config.name or not run.record.exists():
            return []
    stored = flattened(with_earlier_defaults(read_yaml(run.config)))
    typed = named_values(arguments)
    asked, kept = flattened(prepared_for(arguments, config)), {}
    for part in ("model", "model.frontend", "model.backbone"):
        class_path = str(stored.get(f"{part}.class_path"))
        name = class_path.rpartition(".")[2]
        if name not in typed.get(part, "") + str(asked.get(f"{part}.class_path")):
            continue
        for setting in EARLIER_DEFAULTS.get(class_path, ()):
            option = f"{part}.{setting}"
            is_named = any(f"{name}.".startswith(f"{option}.") for name in asked | typed)
            if option in stored and not is_named and setting not in typed.get(part, ""):
                kept[option] = stored[option]
    return as_arguments(kept)
