"""The options of `sedmeta download`."""

from argparse import Namespace
from pathlib import Path

from sedmeta.cli.command import Commands, add_command
from sedmeta.corpora.archives import CORPORA


def download(arguments: Namespace) -> None:
    """Fetch a public corpus and verify it. The same command again resumes."""
    from sedmeta.corpora.download import download

    print(download(arguments.name, arguments.folder))


def add_commands(commands: Commands) -> None:
    """Add `download` to the command line."""
    parser = add_command(commands, "download", download)
    parser.add_argument("name", help=f"one of {', '.join(CORPORA)}")
    parser.add_argument("folder", type=Path, help="where to put it")
