"""The stages that a preset trains before itself, each from the best weights of the one before."""

import re
from collections.abc import Sequence

from sedmeta.config.arguments import named_values
from sedmeta.config.merging import merged, nested
from sedmeta.config.yaml_files import Config, parse_yaml
from sedmeta.core.errors import require, suggestion


def read_stages(stages: object, arguments: Sequence[str]) -> dict[str, Config]:
    """Each stage's own options, with those of `--stages.NAME.OPTION` `arguments` laid over them."""
    stages = stages or {}
    require(
        isinstance(stages, dict) and all(isinstance(own, dict) for own in stages.values()),
        "stages must give each stage a name and, below it, the options in which it differs.",
    )
    assert isinstance(stages, dict)
    found = {str(name): nested(own, f"The stage {name}") for name, own in stages.items()}
    for option, value in named_values(arguments).items():
        if option == "stages":
            require(parse_yaml(value, option) is None, "--stages takes null, to leave them out.")
            found = {}
            continue
        name, _, rest = option.removeprefix("stages.").partition(".")
        require(name in found and rest, f"There is no stage {name}.{suggestion(name, found)}")
        found[name] = merged(found[name], nested({rest: parse_yaml(value, option)}, option))
    for name, own in found.items():
        require(re.fullmatch(r"[\w-]+", name), f"Name the stage {name!r} in letters and digits.")
        require(
            own.keys() <= {"model", "data", "trainer"},
            f"The stage {name} may set model, data and trainer, and nothing else.",
        )
    return found


def stage_config(final: Config, own: Config) -> Config:
    """A stage's options in full: those of the run, but for its `own`."""
    return merged({k: v for k, v in final.items() if k not in ("stages", "init_from")}, own)
