"""The options of `sedmeta check`."""

import json
from argparse import Namespace
from pathlib import Path

from sedmeta._utils.lazy import heavy_imports
from sedmeta.cli.command import Commands, add_command
from sedmeta.core.errors import require


def check(arguments: Namespace) -> int:
    """Look for problems in a corpus, a backbone or this computer's GPUs, before training."""
    require(
        sum(map(bool, (arguments.folder, arguments.backbone, arguments.device))) == 1,
        "Name one thing to check: a folder, --backbone CLASS_PATH or --device.",
    )
    if arguments.device:
        with heavy_imports():
            from sedmeta.diagnostics.device import check_device

        survey = check_device()
    elif arguments.backbone:
        with heavy_imports():
            from sedmeta.diagnostics.backbone import check_backbone

        survey = check_backbone(
            arguments.backbone, arguments.init_args, arguments.bands, arguments.frames
        )
    else:
        from sedmeta.corpora.check import survey_corpus

        survey = survey_corpus(arguments.folder, arguments.ways, arguments.shots, arguments.queries)
    print(survey)
    return 1 if survey.problems else 0


def add_commands(commands: Commands) -> None:
    """Add `check` to the command line."""
    parser = add_command(commands, "check", check)
    parser.add_argument("folder", type=Path, nargs="?", help="a corpus")
    parser.add_argument(
        "--device", action="store_true", help="try training on the GPUs, or the CPU; needs no data"
    )
    parser.add_argument("--backbone", metavar="CLASS_PATH", help="a network, as module.Class")
    parser.add_argument(
        "--init_args", type=json.loads, metavar="JSON", help="the backbone's arguments"
    )
    parser.add_argument(
        "--bands", type=int, default=128, help="frequency bands of its input (default 128)"
    )
    parser.add_argument(
        "--frames", type=int, default=157, help="time frames of its input (default 157)"
    )
    for name, default in {"ways": 5, "shots": 1, "queries": 1}.items():
        parser.add_argument(
            f"--data.{name}", dest=name, type=int, default=default, metavar="N",
            help=f"check that the corpus allows tasks with N {name} (default {default})",
        )  # fmt: skip
