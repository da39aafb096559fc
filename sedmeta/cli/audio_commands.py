"""The commands for a user's own audio."""

import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sedmeta._utils.lazy import heavy_imports
from sedmeta.cli.command import Commands, add_allow, add_command

_FORMATS = ["task4", "task5", "raven", "audacity"]


def _call(function: Callable, arguments: Namespace) -> Any:
    """The options that were given, by name. SIGTERM acts as Ctrl-C, so finished work is saved."""
    internal = ("handler", "parser", "takes_options", "options")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return function(
            **{k: v for k, v in vars(arguments).items() if v is not None and k not in internal}
        )
    finally:
        signal.signal(signal.SIGTERM, previous)


def _status(failures: Sequence[str]) -> int:
    for failure in failures:
        print(f"sedmeta: {failure}", file=sys.stderr)
    return 1 if failures else 0


def detect(arguments: Namespace) -> int:
    """Find timed events in recordings of any length, with a trained detector."""
    with heavy_imports():
        from sedmeta.inference.detect.command import detect

    return _status(_call(detect, arguments).failures)


def classify(arguments: Namespace) -> int:
    """Label clips with new classes, from a folder of examples for each."""
    with heavy_imports():
        from sedmeta.inference.classify.command import Label, classify
        from sedmeta.tables.writing import table_as_text

    outcome = _call(classify, arguments)
    if arguments.out is None:
        print(table_as_text([Label._fields, *outcome.rows], ","), end="")
    return _status(outcome.failures)


def find(arguments: Namespace) -> int:
    """Find more events like a few marked ones, with or without a trained model."""
    from sedmeta.inference.find.command import find

    return _status(_call(find, arguments).failures)


def synthesize(arguments: Namespace) -> int:
    """Mix isolated events into strongly labelled soundscapes."""
    from sedmeta.synthesis.soundscapes import synthesize

    return _status(_call(synthesize, arguments))


def _add_audio(parser: ArgumentParser, table_required: bool = True) -> None:
    parser.add_argument("audio", type=Path, nargs="+", help="files and folders")
    parser.add_argument(
        "--out",
        type=Path,
        required=table_required,
        metavar="TABLE",
        help="commas if .csv, else tabs",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
    add_allow(parser)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "detect", detect)
    parser.add_argument("run", type=Path, help="a run folder or a checkpoint")
    _add_audio(parser)
    parser.add_argument("--threshold", type=float, help="in place of each class's tuned one")
    parser.add_argument("--format", choices=_FORMATS, help="(default task4)")
    parser.add_argument(
        "--scores", type=Path, metavar="DIR", help="keep frame scores here, and reuse them"
    )
    parser.add_argument(
        "--plot",
        nargs="?",
        const=True,
        metavar="DIR",
        help="draw each recording (default: beside the table)",
    )

    parser = add_command(commands, "classify", classify)
    parser.add_argument("run", type=Path, help="a few-shot run folder or checkpoint")
    _add_audio(parser, table_required=False)
    parser.add_argument(
        "--support", type=Path, required=True, metavar="DIR", help="a folder of examples per class"
    )

    parser = add_command(commands, "find", find)
    _add_audio(parser)
    parser.add_argument(
        "--examples", type=Path, required=True, metavar="TABLE", help="the marked events"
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
    parser.add_argument("--format", choices=_FORMATS, help="(default: that of the examples)")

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
