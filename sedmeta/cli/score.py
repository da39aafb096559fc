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
        only_scored=arguments.only_scored,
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
    width = max(len(row[0]) for row in [header, *rows, overall])
    for name, *cells in [header, *rows, overall]:
        cells = ["-" if cell is None else cell for cell in cells]
        texts = (f"{cell:.6f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"{name:{width}}", *(f"{text:>9}" for text in texts))


def add_commands(commands: Commands) -> None:
    """Add `score` and its options."""
    parser = add_command(commands, "score", score)
    parser.add_argument(
        "predictions",
        type=Path,
        help="an event table, or a folder of tables by recording or threshold, or of frame scores",
    )
    parser.add_argument(
        "--truth",
        type=Path,
        required=True,
        metavar="TABLE",
        help="or a folder with one for each recording",
    )
    parser.add_argument(
        "--durations", type=Path, metavar="TABLE", help="of the clips; PSDS needs them"
    )
    parser.add_argument(
        "--threshold", type=float, help="for F1 (default: 0.5, or all of a table's events)"
    )
    parser.add_argument(
        "--only_scored",
        action="store_true",
        help="leave out the clips that have no frame scores, which otherwise count as missed",
    )
    parser.add_argument("--json", action="store_true", help="print the overall figures as JSON")
    add_scorer(parser)
