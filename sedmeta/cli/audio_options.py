"""What the commands for a user's own audio share."""

import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sedmeta.audio.notices import gathering_notices
from sedmeta.cli.command import add_allow

FORMATS = ["task4", "task5", "raven", "audacity"]


@gathering_notices()
def call_with(function: Callable, arguments: Namespace) -> Any:
    """The options that were given, by name. SIGTERM acts as Ctrl-C, so finished work is saved."""
    internal = ("handler", "parser", "takes_options", "options")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return function(
            **{k: v for k, v in vars(arguments).items() if v is not None and k not in internal}
        )
    finally:
        signal.signal(signal.SIGTERM, previous)


def exit_status(failures: Sequence[str]) -> int:
    """Print each failure, and return 1 if there were any."""
    for failure in failures:
        print(f"sedmeta: {failure}", file=sys.stderr)
    return 1 if failures else 0


def add_audio(parser: ArgumentParser, table_required: bool = True) -> None:
    """Add the audio to read and the table to write."""
    parser.add_argument("audio", type=Path, nargs="+", help="audio files and folders")
    parser.add_argument(
        "--out",
        type=Path,
        required=table_required,
        metavar="TABLE",
        help="the table to write: comma-separated if it ends in .csv, or else tab-separated",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
    add_allow(parser)


def add_event_outputs(parser: ArgumentParser) -> None:
    """Add the options that `detect` and `find` hand to their `EventOutput`."""
    parser.add_argument(
        "--plot",
        nargs="?",
        const=True,
        metavar="DIR",
        help="draw each recording's spectrogram and events (default DIR: beside the table)",
    )
    parser.add_argument(
        "--clips", type=Path, metavar="DIR", help="save each event's sound, in a folder per label"
    )
    parser.add_argument(
        "--shard",
        metavar="I/N",
        help="run as job I of N, which divide the recordings and write to the same table",
    )
