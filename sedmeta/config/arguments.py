"""Overrides of a preset, as typed on a command line."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sedmeta.config.merging import flattened, merged, names_a_class, nested
from sedmeta.config.yaml_files import Config, parse_yaml, read_yaml

Options = Sequence[str] | Mapping[str, Any]
"""As typed, `["--data.ways", "3"]`, or by name, `{"data.ways": 3}`."""


def as_arguments(options: Options) -> list[str]:
    """`options` as the words of a command line."""
    if not isinstance(options, Mapping):
        return list(map(str, options))
    return [
        f"--{name}={value if isinstance(value, str | Path) else json.dumps(value)}"
        for name, value in options.items()
    ]


def named_values(arguments: Sequence[str]) -> dict[str, str]:
    """Each option's last value, by the option's name without `init_args`."""
    words = [w for argument in arguments for w in argument.split("=", argument.startswith("--"))]
    return {
        option.removeprefix("--").replace(".init_args", ""): value
        for option, value in itertools.pairwise(words)
        if option.startswith("--")
    }


def split_off(arguments: Sequence[str], group: str) -> tuple[list[str], list[str]]:
    """The words of the options within `group`, such as `model`, and all the other words."""
    own: list[str] = []
    rest: list[str] = []
    is_own = False
    for word in arguments:
        if word.startswith("--"):
            is_own = bool(re.match(rf"--{group}\b", word))
        (own if is_own else rest).append(word)
    return own, rest


def prepared_for(arguments: Sequence[str], config: Config) -> Config:
    """`config` without the options that `arguments` make void.

    The parser would hand a preset's `width` on to a user's backbone that has one too, and let its
    `max_steps` cut short the `max_epochs` that were asked for.
    """
    flat, void = flattened(config), {}
    for name, value in named_values(arguments).items():
        if value.lower().endswith((".yaml", ".yml")) and Path(value).is_file():
            read_yaml(Path(value))  # the parser would take a repeated key, or any size
        elif value.lstrip().startswith(("{", "[")):
            parse_yaml(value, f"--{name}")
        name = name.removesuffix(".class_path")
        inside = re.search(r"(?<=class_path)\W+([\w.]+)", value)
        if f"{name}.class_path" in flat and (inside or names_a_class(value)):
            void[f"{name}.class_path"] = inside[1] if inside else value
        elif name == "trainer.max_epochs" and value != "null":
            void[name] = parse_yaml(value, f"--{name}")
    return merged(
        config, nested(dict(sorted(void.items(), key=lambda item: -len(item[0]))), "The command")
    )
