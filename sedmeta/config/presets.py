"""YAML presets, which build on each other through `extends`."""

from pathlib import Path

from sedmeta.config.merging import merged, nested
from sedmeta.config.yaml_files import Config, read_yaml
from sedmeta.core.errors import SedmetaError, require, suggestion

_PACKAGE = Path(__file__).resolve().parent.parent
_HOME = _PACKAGE if (_PACKAGE / "experiments").is_dir() else _PACKAGE.parent  # wheel or checkout
EXPERIMENTS = _HOME / "experiments"
DATA_MODULES = _HOME / "data_modules"
_UNDONE_BY_NULL = ("stages", "init_from")  # any other heading with nothing below it says nothing


def preset_names(folder: Path) -> list[str]:
    """Files and folders that start with an underscore are only parts of presets."""
    paths = (path.relative_to(folder).with_suffix("") for path in folder.rglob("*.yaml"))
    return sorted(p.as_posix() for p in paths if not any(part[0] == "_" for part in p.parts))


def descriptions(folder: Path) -> dict[str, str]:
    """What each preset in `folder` says of itself."""
    return {
        name: read_yaml(folder / f"{name}.yaml")["description"] for name in preset_names(folder)
    }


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
    own = {k: v for k, v in read_yaml(path).items() if v is not None or k in _UNDONE_BY_NULL}
    own.pop("description", None)
    parents = own.pop("extends", None) or []
    config: Config = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        located = _locate(str(parent), EXPERIMENTS, path.parent)
        config = merged(config, _load(located, (*children, path.resolve())))
    return merged(config, nested(own, path))


def preset_with_data(preset: str | Path, data: str | Path | None) -> Config:
    """A preset's options, with those of a `data` preset in place of its own."""
    config = load_preset(preset)
    return config if data is None else merged(config, load_preset(data, DATA_MODULES))
