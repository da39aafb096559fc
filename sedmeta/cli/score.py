"""The options of `sedmeta score`."""

from argparse import Namespace
from pathlib import Path

from sedmeta.cli.command import Commands, add_command, add_scorer, print_json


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


def add_commands(commands: Commands) -> None:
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
