"""The commands about corpora and annotations."""

import json
from argparse import Namespace
from pathlib import Path

from sedmeta._utils.lazy import heavy_imports
from sedmeta.cli.command import Commands, add_command, add_scorer, print_json
from sedmeta.core.errors import require
from sedmeta.corpora.archives import CORPORA


def check(arguments: Namespace) -> int:
    """Report the counts and every problem of a corpus, or try out a backbone."""
    require(
        bool(arguments.folder) != bool(arguments.backbone),
        "Name either a folder or --backbone CLASS_PATH.",
    )
    if arguments.backbone:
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


def score(arguments: Namespace) -> None:
    """Score any system's detections against the truth."""
    from sedmeta.scoring.score import score

    scores = score(
        arguments.predictions,
        arguments.truth,
        arguments.durations,
        threshold=arguments.threshold,
        scorer=arguments.scorer,
    )
    if arguments.json:
        print_json(scores.summary())
        return
    header, *rows = scores.per_class()
    overall = [
        "overall",
        *(sum(row[column] for row in rows) for column in (1, 2, 3)),
        *scores.summary().values(),
    ]
    width = max(len(row[0]) for row in [*rows, overall])
    for name, *cells in [header, *rows, overall]:
        texts = (f"{cell:.6f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"{name:{width}}", *(f"{text:>9}" for text in texts))


def download(arguments: Namespace) -> None:
    """Fetch a public corpus and verify it. The same command again resumes."""
    from sedmeta.corpora.download import download

    print(download(arguments.name, arguments.folder))


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "download", download)
    parser.add_argument("name", help=", ".join(CORPORA))
    parser.add_argument("folder", type=Path)

    parser = add_command(commands, "score", score)
    parser.add_argument(
        "predictions",
        type=Path,
        help="an event table, or a folder of tables by threshold or of frame scores",
    )
    parser.add_argument("--truth", type=Path, required=True, metavar="TABLE")
    parser.add_argument(
        "--durations", type=Path, metavar="TABLE", help="of the clips; PSDS needs them"
    )
    parser.add_argument(
        "--threshold", type=float, default=0.5, help="for F1, from a folder (default 0.5)"
    )
    parser.add_argument("--json", action="store_true", help="print the overall figures as JSON")
    add_scorer(parser)

    parser = add_command(commands, "check", check)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--backbone", metavar="CLASS_PATH")
    parser.add_argument(
        "--init_args", type=json.loads, metavar="JSON", help="the backbone's arguments"
    )
    parser.add_argument(
        "--bands", type=int, default=128, help="of the backbone's input (default 128)"
    )
    parser.add_argument("--frames", type=int, default=157, help="likewise (default 157)")
    for name, default in {"ways": 5, "shots": 1, "queries": 1}.items():
        parser.add_argument(
            f"--data.{name}", dest=name, type=int, default=default, metavar="N",
            help=f"of the episodes to check for (default {default})",
        )  # fmt: skip
