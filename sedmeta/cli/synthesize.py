"""The options of `sedmeta synthesize`."""

from argparse import Namespace
from pathlib import Path

from sedmeta.cli.audio_options import call_with, exit_status
from sedmeta.cli.command import Commands, add_command


def synthesize(arguments: Namespace) -> int:
    """Mix isolated events into strongly labelled soundscapes."""
    from sedmeta.synthesis.soundscapes import synthesize

    return exit_status(call_with(synthesize, arguments))


def add_commands(commands: Commands) -> None:
    """Add `synthesize` to the command line."""
    parser = add_command(commands, "synthesize", synthesize)
    parser.add_argument("events", type=Path, help="a folder of isolated sounds per class")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--backgrounds", type=Path, metavar="DIR", help="(default: coloured noise)")
    parser.add_argument(
        "--unlabelled", type=Path, metavar="DIR", help="recordings to link in, for training"
    )
    parser.add_argument("--clips", type=int, metavar="N", help="for training (default 2000)")
    parser.add_argument("--seconds", type=float, help="(default 10)")
    parser.add_argument("--rate", type=int, metavar="HZ", help="(default 16000)")
    parser.add_argument(
        "--snr", type=float, nargs=2, metavar=("LOW", "HIGH"), help="in dB (default 6 25)"
    )
    parser.add_argument("--max_events", type=int, metavar="N", help="in a clip (default 4)")
    parser.add_argument("--seed", type=int, help="(default 0)")
