"""The options of `sedmeta detect`."""

import functools
from argparse import Namespace
from pathlib import Path

from sedmeta._utils.lazy import heavy_imports
from sedmeta.cli.audio_options import FORMATS, add_audio, add_event_outputs, call_with, exit_status
from sedmeta.cli.command import Commands, add_command


def detect(arguments: Namespace) -> int:
    """Find timed events in recordings of any length, with a trained detector."""
    with heavy_imports():
        from sedmeta.inference.detect.command import detect

    changed = functools.partial(detect, options=arguments.options)
    return exit_status(call_with(changed, arguments).failures)


def add_commands(commands: Commands) -> None:
    """Add `detect`."""
    parser = add_command(
        commands,
        "detect",
        detect,
        options="Name several runs before the audio to average their scores. You may also change "
        "the decoding: --model.median_seconds 0.2, --model.boxes true, --model.network teacher.",
    )
    parser.add_argument("run", type=Path, help="a run folder or a checkpoint")
    add_audio(parser)
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="one threshold for all classes (default: each one's tuned threshold)",
    )
    parser.add_argument("--format", choices=FORMATS, help="the table's format (default task4)")
    parser.add_argument(
        "--scores",
        type=Path,
        metavar="DIR",
        help="save the frame scores here, so that later calls can reuse them",
    )
    add_event_outputs(parser)
