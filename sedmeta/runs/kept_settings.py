"""A stored run keeps the settings of its pretrained encoder, whose defaults have since changed."""

from pathlib import Path

from sedmeta.checkpoints.migrations import EARLIER_DEFAULTS, with_earlier_defaults
from sedmeta.config.arguments import as_arguments, named_values, prepared_for
from sedmeta.config.merging import flattened
from sedmeta.config.yaml_files import Config, read_yaml
from sedmeta.runs.folder import RunFolder


def kept_settings(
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
    for part in ("model.frontend", "model.backbone"):
        class_path = str(stored.get(f"{part}.class_path"))
        name = class_path.rpartition(".")[2]
        if name not in typed.get(part, "") + str(asked.get(f"{part}.class_path")):
            continue
        for setting in EARLIER_DEFAULTS.get(class_path, ()):
            option = f"{part}.{setting}"
            if option not in asked | typed and setting not in typed.get(part, ""):
                kept[option] = stored[option]
    return as_arguments(kept)
