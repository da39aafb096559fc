"""The `sedmeta` command. Each subcommand imports what it needs only when it runs."""

from sedmeta.cli.entry import main

__all__ = ["main"]
