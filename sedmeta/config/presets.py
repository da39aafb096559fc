"""YAML presets, which build on each other through `extends`."""

from pathlib import Path
from typing import Any

import yaml

from sedmeta._utils.files import read_text
from sedmeta.core.errors import SedmetaError, require, suggestion

Config = dict[str, Any]

_PACKAGE = Path(__file__).resolve().parent.parent
_HOME = _PACKAGE if (_PACKAGE / "experiments").is_dir() else _PACKAGE.parent  # wheel or checkout
EXPERIMENTS = _HOME / "experiments"
DATA_MODULES = _HOME / "data_modules"


def preset_names(folder: Path) -> list[str]:
    """Files and folders that start with an underscore are only parts of presets."""
    paths = (path.relative_to(folder).with_suffix("") for path in folder.rglob("*.yaml"))
    return sorted(p.as_posix() for p in paths if not any(part[0] == "_" for part in p.parts))


def descriptions(folder: Path) -> dict[str, str]:
    return {
        name: read_yaml(folder / f"{name}.yaml")["description"] for name in preset_names(folder)
    }


def read_yaml(path: Path) -> Config:
    try:
        content = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise SedmetaError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    require(isinstance(content, dict), f"{path} must hold options, as lines of `name: value`.")
    return content


def load_preset(name: str | Path, folder: Path = EXPERIMENTS) -> Config:
    """The options of a named preset or a YAML file, over those of all that it extends."""
    return _load(_locate(str(name), folder, Path()), ())


def _locate(name: str, folder: Path, beside: Path) -> Path:
    if name.lower().endswith((".yaml", ".yml")):
        return beside / Path(name).expanduser()
    path = (_HOME if name.startswith("data_modules/") else folder) / f"{name}.yaml"
    if not path.is_file():
        hint = suggestion(name, preset_names(folder))
        raise SedmetaError(f"There is no preset {name}.{hint} `sedmeta list` shows them all.")
    return path


def _load(path: Path, children: tuple[Path, ...]) -> Config:
    require(path.resolve() not in children, f"{path} extends itself.")
    own = {key: value for key, value in read_yaml(path).items() if value is not None}
    own.pop("description", None)
    parents = own.pop("extends", None) or []
    config: Config = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        located = _locate(str(parent), EXPERIMENTS, path.parent)
        config = merged(config, _load(located, (*children, path.resolve())))
    return merged(config, own)


def preset_with_data(preset: str | Path, data: str | Path | None) -> Config:
    config = load_preset(preset)
    return config if data is None else merged(config, load_preset(data, DATA_MODULES))


def merged(base: Any, update: Any) -> Any:
    """`update` over `base`, at every depth. Another `class_path` starts afresh."""
    if not (isinstance(base, dict) and isinstance(update, dict)):
        return update
    if "class_path" in base:
        # The package is left out: a class may go by a short path or by its module's.
        if _class_name(update.get("class_path", base["class_path"])) != _class_name(
            base["class_path"]
        ):
            return update
        # As on the command line, `init_args` may be left out.
        own = {k: v for k, v in update.items() if k in ("class_path", "init_args", "dict_kwargs")}
        if short := {k: v for k, v in update.items() if k not in own}:
            return merged(merged(base, own), {"init_args": short})
    return base | {key: merged(base.get(key), value) for key, value in update.items()}


def _class_name(class_path: object) -> str:
    path = str(class_path)
    return path.rpartition(".")[2] if path.startswith("sedmeta.") else path


def flattened(config: Config, prefix: str = "") -> Config:
    """Options under the names typed on the command line, such as `model.inner_rate`."""
    flat: Config = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= flattened(value, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
