"""The options of `sedmeta synthesize`."""

from argparse import Namespace
from pathlib import Path

from sedmeta.cli.audio_options import call_with, exit_status
from sedmeta.cli.command import Commands, add_command

_FOLDERS = {
    "backgrounds": "recordings without those sounds (default: generated)",
    "unlabelled": "recordings to link in for training; they may hold those sounds",
    "distractors": "isolated sounds of no class (default: generated)",
}
_VARIETY = {
    "pitch": ("SEMITONES", "the most that a sound is raised or lowered (default 2)"),
    "speed": ("FACTOR", "the most that it is made faster or slower (default 1.2)"),
    "reverb": ("SECONDS", "the longest reverberation time (default 0.8)"),
    "microphone": ("DB", "the largest peak or dip in its response (default 8)"),
    "level": ("DB", "the range of the clips' peaks (default 24)"),
    "rumble_share": ("P", "of clips (default 0.3)"),
    "distractor_share": ("P", "of clips (default 0.5)"),
    "field_share": ("P", "of training backgrounds made from the lulls in --unlabelled (default 0)"),
}


def synthesize(arguments: Namespace) -> int:
    """Mix isolated events into strongly labelled soundscapes."""
    from sedmeta.synthesis.soundscapes import synthesize

    return exit_status(call_with(synthesize, arguments))


def add_commands(commands: Commands) -> None:
    """Add `synthesize` to the command line."""
    parser = add_command(commands, "synthesize", synthesize)
    parser.add_argument("events", type=Path, help="a folder of isolated sounds per class")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    for name, meaning in _FOLDERS.items():
        parser.add_argument(f"--{name}", type=Path, metavar="DIR", help=meaning)
    parser.add_argument("--clips", type=int, metavar="N", help="for training (default 2000)")
    parser.add_argument("--seconds", type=float, help="(default 10)")
    parser.add_argument("--rate", type=int, metavar="HZ", help="(default 16000)")
    parser.add_argument(
        "--snr", type=float, nargs=2, metavar=("LOW", "HIGH"), help="in dB (default 6 25)"
    )
    parser.add_argument("--max_events", type=int, metavar="N", help="in a clip (default 4)")
    for name, (unit, meaning) in _VARIETY.items():
        parser.add_argument(f"--{name}", type=float, metavar=unit, help=meaning)
    parser.add_argument("--seed", type=int, help="(default 0)")
