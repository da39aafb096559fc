"""The options of `sedmeta find`."""

from argparse import Namespace
from pathlib import Path

from sedmeta.cli.audio_options import FORMATS, add_audio, add_event_outputs, call_with, exit_status
from sedmeta.cli.command import Commands, add_command


def find(arguments: Namespace) -> int:
    """Find more events like a few marked ones, with or without a trained model."""
    from sedmeta.inference.find.command import find

    return exit_status(call_with(find, arguments).failures)


def add_commands(commands: Commands) -> None:
    """Add `find` and its options."""
    parser = add_command(commands, "find", find)
    add_audio(parser)
    parser.add_argument(
        "--examples",
        type=Path,
        action="append",
        metavar="TABLE",
        help="the marked events, or a folder with a table for each recording; "
        "give it again to add a reviewed table",
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the search for other audio")
    parser.add_argument(
        "--search", type=Path, metavar="FILE", help="a saved search, in place of --examples"
    )
    parser.add_argument("--run", type=Path, help="a run whose backbone helps to judge")
    parser.add_argument(
        "--pretrained", metavar="NAME", help="a Hugging Face encoder to do the same"
    )
    parser.add_argument(
        "--shots",
        type=int,
        metavar="N",
        help="use the first N examples (default: all; 5 for Task 5)",
    )
    parser.add_argument("--threshold", type=float, help="the least confidence (default 0.5)")
    parser.add_argument(
        "--channel",
        type=int,
        metavar="N",
        help="hear this one, or with 0 the mix (default: the examples' own)",
    )
    parser.add_argument(
        "--band",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="hear these frequencies, in Hz (default: around the examples)",
    )
    parser.add_argument("--format", choices=FORMATS, help="(default: that of the examples)")
    add_event_outputs(parser)
