"""The options of `sedmeta classify`."""

from argparse import Namespace
from pathlib import Path

from sedmeta._utils.lazy import heavy_imports
from sedmeta.cli.audio_options import add_audio, call_with, exit_status
from sedmeta.cli.command import Commands, add_command


def classify(arguments: Namespace) -> int:
    """Label clips with new classes, from a folder of examples for each."""
    with heavy_imports():
        from sedmeta.inference.classify.command import Label, classify
        from sedmeta.tables.writing import table_as_text

    outcome = call_with(classify, arguments)
    if arguments.out is None:
        print(table_as_text([Label._fields, *outcome.rows], ","), end="")
    return exit_status(outcome.failures)


def add_commands(commands: Commands) -> None:
    """Add `classify` to the command line."""
    parser = add_command(commands, "classify", classify)
    parser.add_argument("run", type=Path, help="a few-shot run folder or checkpoint")
    add_audio(parser, table_required=False)
    parser.add_argument(
        "--support", type=Path, required=True, metavar="DIR", help="a folder of examples per class"
    )
