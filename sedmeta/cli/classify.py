"""The options of `sedmeta classify`."""

import sys
from argparse import Namespace
from pathlib import Path

from sedmeta._utils.lazy import heavy_imports
from sedmeta.cli.audio_options import add_audio, call_with, exit_status
from sedmeta.cli.command import Commands, add_command
from sedmeta.cli.printing import print_table
from sedmeta.core.errors import require


def classify(arguments: Namespace) -> int:
    """Label clips with new classes, from a few examples of each or from their names."""
    with heavy_imports():
        from sedmeta.checkpoints.reading import is_run
        from sedmeta.inference.classify.command import Label, classify
        from sedmeta.tables.writing import table_as_text

    if arguments.run and arguments.pretrained and not is_run(arguments.run):
        arguments.run, arguments.audio = None, [arguments.run, *(arguments.audio or ())]
    require(
        arguments.pretrained or arguments.audio,
        "Name a run and then the audio, or give --pretrained NAME and the audio.",
    )
    outcome = call_with(classify, arguments)
    if arguments.out is None and sys.stdout.isatty():
        print_table([Label._fields, *outcome.rows], digits=3)
    elif arguments.out is None:
        print(table_as_text([Label._fields, *outcome.rows], ","), end="")
    return exit_status(outcome.failures)


def add_commands(commands: Commands) -> None:
    """Add `classify` to the command line."""
    parser = add_command(commands, "classify", classify)
    parser.usage = "%(prog)s (RUN | --pretrained NAME) AUDIO... [--support DIR] [options]"
    parser.add_argument("run", type=Path, help="a few-shot run folder or checkpoint")
    add_audio(parser, table_required=False)
    # With nargs "?" instead, no option could stand between the run and the audio.
    for action in parser._actions:
        action.required = False
    parser.add_argument(
        "--support", type=Path, metavar="DIR", help="your examples, in a subfolder for each class"
    )
    parser.add_argument(
        "--pretrained",
        metavar="NAME",
        help="in place of a run, a Hugging Face encoder such as laion/clap-htsat-fused",
    )
    parser.add_argument(
        "--labels",
        nargs="*",
        action="extend",
        metavar="WORDS",
        help="the classes in words, for CLAP; --support's subfolder names are then read too",
    )
    parser.add_argument(
        "--background",
        type=Path,
        action="append",
        metavar="DIR",
        help='examples of all other sounds, which are labelled "none of these"',
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help='label a clip "none of these" if its confidence is below P',
    )
    parser.add_argument(
        "--top", type=int, metavar="N", help="give each clip's N likeliest classes (default 1)"
    )
