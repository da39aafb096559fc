"""The commands about corpora and annotations."""

from argparse import Namespace
from pathlib import Path

from sedmeta.cli.command import Commands, add_command


def check(arguments: Namespace) -> int:
    """Recognise a corpus, and report its counts and every problem."""
    from sedmeta.corpora.survey import survey_clips

    survey = survey_clips(arguments.folder, arguments.ways, arguments.shots, arguments.queries)
    print(survey)
    return 1 if survey.problems else 0


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "check", check)
    parser.add_argument("folder", type=Path)
    for name, default in {"ways": 5, "shots": 1, "queries": 1}.items():
        parser.add_argument(
            f"--data.{name}", dest=name, type=int, default=default, metavar="N",
            help=f"of the episodes to check for (default {default})",
        )  # fmt: skip
