"""The options of `sedmeta review`."""

from argparse import Namespace
from pathlib import Path

from sedmeta.cli.audio_options import call_with, exit_status
from sedmeta.cli.command import Commands, add_command


def review(arguments: Namespace) -> int:
    """Make a page on which to see, hear and judge any tool's detections."""
    from sedmeta.inference.review.command import review

    return exit_status(call_with(review, arguments).failures)


def add_commands(commands: Commands) -> None:
    """Add `review` and its options."""
    parser = add_command(commands, "review", review)
    parser.add_argument(
        "table", type=Path, help="an event table, or a folder with one for each recording"
    )
    parser.add_argument("audio", type=Path, nargs="+", help="the recordings: files and folders")
    parser.add_argument(
        "--out", type=Path, metavar="PAGE", help="the page to write (default review.html)"
    )
    parser.add_argument(
        "--sample",
        type=int,
        metavar="N",
        help="show at most N events, sampled from all levels of confidence (default 500)",
    )
    parser.add_argument(
        "--labels", nargs="+", metavar="LABEL", help="show only events with these labels"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the page if it exists")
