"""The `--model.*` options of commands that apply a trained method."""

import inspect
from collections.abc import Sequence
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser
from torch import nn

from sedmeta.config.arguments import named_values
from sedmeta.config.parser_errors import essence
from sedmeta.core.errors import SedmetaError, require, suggestion
from sedmeta.core.module_config import build
from sedmeta.models.base import Model


def change_model(model: Model, arguments: Sequence[str]) -> None:
    """Set the method's `test_options` that the command-line `arguments` name."""
    known = [f"model.{name}" for name in model.test_options]
    typed = dict.fromkeys(".".join(name.split(".")[:2]) for name in named_values(arguments))
    for name in typed:
        require(
            name in known,
            f"There is no option {name} for a trained model.{suggestion(name, known)} "
            f"There are: {', '.join(known)}.",
        )
    parser = ArgumentParser(exit_on_error=False, allow_abbrev=False)
    for name in typed:
        parser.add_argument(f"--{name}", type=_type_of(model, name.removeprefix("model.")))
    try:
        parsed = parser.parse_args(list(arguments))
        values = parser.instantiate(parsed, instantiators=[(build, nn.Module, True)])
    except (ArgumentError, ValueError) as error:
        raise SedmetaError(essence(str(error))) from error
    model.change(**{name.removeprefix("model."): values[name] for name in typed})


def _type_of(model: Model, argument: str) -> Any:
    signatures = (inspect.signature(cls).parameters for cls in type(model).__mro__)
    return next(own[argument].annotation for own in signatures if argument in own)
