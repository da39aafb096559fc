"""Overrides of a preset, as typed on a command line."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sedmeta.config.presets import Config, flattened, merged

Options = Sequence[str] | Mapping[str, Any]
"""As typed, `["--data.ways", "3"]`, or by name, `{"data.ways": 3}`."""


def as_arguments(options: Options) -> list[str]:
    if not isinstance(options, Mapping):
        return list(map(str, options))
    return [
        f"--{name}={value if isinstance(value, str | Path) else json.dumps(value)}"
        for name, value in options.items()
    ]


def with_classes_from(arguments: Sequence[str], config: Config) -> Config:
    """`config` without the options of any class that `arguments` replace.

    The parser would hand a preset's `width` on to a user's backbone that has one too.
    """
    words = [
        word for argument in arguments for word in argument.split("=", argument.startswith("--"))
    ]
    classes = [
        name.removesuffix(".class_path")
        for name in flattened(config)
        if name.endswith(".class_path")
    ]
    for option, value in itertools.pairwise(words):
        name = option.removeprefix("--").removesuffix(".class_path").replace(".init_args", "")
        named = re.match(r"[\w.]+$", value) or re.search(r"(?<=class_path)\W+[\w.]+", value)
        if (
            option.startswith("--")
            and name in classes
            and named
            and not value.endswith((".yaml", ".yml"))
        ):
            update: Config = {"class_path": re.sub(r"^\W+", "", named[0])}
            for key in reversed(name.split(".")):
                update = {key: update}
            config = merged(config, update)
    return config
