"""What the commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

Commands = Any  # argparse keeps the type of `add_subparsers` private


def add_command(
    commands: Commands,
    name: str,
    handler: Callable[[argparse.Namespace], int | None],
    options: str | None = None,
) -> argparse.ArgumentParser:
    """A subcommand described by its handler's docstring, and by `options` if it takes any."""
    parser = commands.add_parser(
        name, help=handler.__doc__, description=handler.__doc__, epilog=options, allow_abbrev=False
    )
    parser.set_defaults(handler=handler, parser=parser, takes_options=options is not None)
    return parser


def add_allow(parser: argparse.ArgumentParser) -> None:
    """Add `--allow`, for commands that load a checkpoint."""
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="MODULE",
        help="let the checkpoint import this module, such as that of your own backbone",
    )


def add_scorer(parser: argparse.ArgumentParser) -> None:
    """Add the options of commands that score detections."""
    parser.add_argument(
        "--against",
        type=Path,
        metavar="OTHER",
        help="also give the differences from this other system, with intervals",
    )
    parser.add_argument(
        "--resamples",
        type=int,
        metavar="N",
        help="bootstrap resamples for the intervals (default 1000; 0 for none)",
    )
    parser.add_argument(
        "--scorer",
        choices=["sedmeta", "sed_scores_eval", "psds_eval"],
        default="sedmeta",
        help="compute a detector's metrics with an official DCASE tool (default: sedmeta's own)",
    )
