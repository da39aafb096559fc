"""Parses the command line, runs a command, and turns a user's mistake into one message."""

import argparse
import io
import logging
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from sedmeta import __version__
from sedmeta._utils.console import report_on_stderr
from sedmeta.cli import (
    check,
    classify,
    detect,
    download,
    find,
    review,
    run_commands,
    score,
    study_commands,
    synthesize,
)
from sedmeta.core.errors import Preempted, SedmetaError, suggestion


def make_parser() -> argparse.ArgumentParser:
    """The parser of all the commands."""
    parser = argparse.ArgumentParser(
        "sedmeta",
        description="Recognise sounds when labels are scarce.",
        epilog="Start with `sedmeta demo`. `sedmeta COMMAND --help` explains a command.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for_audio = detect, classify, find, review, synthesize
    for module in (run_commands, *for_audio, download, score, check, study_commands):
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    parsed, rest = make_parser().parse_known_args(arguments)
    parent = os.getppid()
    report_on_stderr()
    _let_idle_threads_sleep()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.path.append(str(Path.cwd()))  # for the user's own backbones; last, so it shadows nothing
    try:
        if rest and not parsed.takes_options:
            known = [name for action in parsed.parser._actions for name in action.option_strings]
            raise SedmetaError(f"There is no option {rest[0]}.{suggestion(rest[0], known)}")
        parsed.options = rest
        return parsed.handler(parsed) or 0
    except Preempted as stop:
        logging.getLogger("sedmeta").info(stop)
        # Lightning kills the first process as soon as one that it started fails.
        return 0 if _started_by_first_rank() else 128 + stop.signal
    except Exception as error:
        if _started_by_first_rank() and _first_rank_ends_too(parent):
            return 1
        if not isinstance(error, SedmetaError):
            raise
        print(f"sedmeta: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _let_idle_threads_sleep() -> None:
    """Torch's threads spin as they wait, which beside another busy job makes both 30 times slower.

    OpenMP reads this when torch is imported.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def _started_by_first_rank() -> bool:
    return os.environ.get("LOCAL_RANK", "0") != "0"


def _first_rank_ends_too(parent: int) -> bool:
    """If so, it has given the reason, and the other ranks need not repeat it."""
    deadline = time.monotonic() + 10
    while os.getppid() == parent and time.monotonic() < deadline:
        time.sleep(0.1)
    return os.getppid() != parent
