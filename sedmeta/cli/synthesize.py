"""The options of `sedmeta synthesize`."""

from argparse import Namespace
from pathlib import Path

from sedmeta.cli.audio_options import call_with, exit_status
from sedmeta.cli.command import Commands, add_command

_FOLDERS = {
    "backgrounds": "recordings that hold none of the sounds (default: generated noise)",
    "unlabelled": "field recordings to link in as unlabelled data; they may hold the sounds",
    "distractors": "isolated sounds that the detector should ignore (default: generated)",
}
_VARIETY = {
    "pitch": ("SEMITONES", "raise or lower each sound by up to this (default 2)"),
    "speed": ("FACTOR", "make it faster or slower by up to this (default 1.2)"),
    "reverb": ("SECONDS", "the longest reverberation time (default 0.8)"),
    "microphone": ("DB", "the largest peak or dip in the frequency response (default 8)"),
    "level": ("DB", "the range of the clips' peak levels (default 24)"),
    "rumble_share": ("P", "the share of clips with low gusts of noise (default 0.3)"),
    "distractor_share": ("P", "the share of clips with distractors (default 0.5)"),
    "field_share": ("P", "the share of backgrounds cut from quiet --unlabelled audio (default 0)"),
}


def synthesize(arguments: Namespace) -> int:
    """Mix isolated sounds into labelled soundscapes, to train a detector on."""
    from sedmeta.synthesis.soundscapes import synthesize

    return exit_status(call_with(synthesize, arguments))


def add_commands(commands: Commands) -> None:
    """Add `synthesize` to the command line."""
    parser = add_command(commands, "synthesize", synthesize)
    parser.add_argument("events", type=Path, help="isolated sounds, in a subfolder for each class")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a new folder for the corpus"
    )
    for name, meaning in _FOLDERS.items():
        parser.add_argument(f"--{name}", type=Path, metavar="DIR", help=meaning)
    parser.add_argument(
        "--clips", type=int, metavar="N", help="soundscapes for training (default 2000)"
    )
    parser.add_argument("--seconds", type=float, help="their length (default 10)")
    parser.add_argument("--rate", type=int, metavar="HZ", help="their sample rate (default 16000)")
    parser.add_argument(
        "--snr",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the events' level over the background, in dB (default 6 25)",
    )
    parser.add_argument(
        "--max_events", type=int, metavar="N", help="the most events in one soundscape (default 4)"
    )
    for name, (unit, meaning) in _VARIETY.items():
        parser.add_argument(f"--{name}", type=float, metavar=unit, help=meaning)
    parser.add_argument("--seed", type=int, help="the same seed gives the same corpus (default 0)")
