"""The options of `sedmeta score`."""

import sys
from argparse import Namespace
from pathlib import Path

from sedmeta.cli.command import Commands, add_command, add_scorer
from sedmeta.cli.printing import print_json, print_table

_OPTIONS = ("threshold", "scorer", "only_scored", "collar", "iou", "against", "resamples", "seed")
_OVERALL_ROWS = {
    "": "overall",
    "_low": "  95% from",
    "_high": "  to",
    "_difference": "less the other's",
    "_difference_low": "  95% from",
    "_difference_high": "  to",
}


def score(arguments: Namespace) -> None:
    """Score any system's detections against the truth."""
    from sedmeta.scoring.score import score

    given = {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}
    scores = score(arguments.predictions, arguments.truth, arguments.durations, **given)
    results = scores.results()
    if arguments.json:
        print_json(results)
        return
    header, *rows = scores.per_class()
    totals = [sum(row[column] for row in rows) for column in (1, 2, 3)]
    for suffix, title in _OVERALL_ROWS.items():
        if header[4] + suffix in results:
            figures = (results.get(name + suffix) for name in header[4:])
            rows.append([title, *([""] * 3 if suffix else totals), *figures])
    print_table([header, *rows], digits=3 if sys.stdout.isatty() else 6)


def add_commands(commands: Commands) -> None:
    """Add `score` and its options."""
    parser = add_command(commands, "score", score)
    parser.add_argument(
        "predictions",
        type=Path,
        help="an event table, or a folder of tables (by recording or threshold) or frame scores",
    )
    parser.add_argument(
        "--truth",
        type=Path,
        required=True,
        metavar="TABLE",
        help="the true events, or a folder with a table for each recording",
    )
    parser.add_argument(
        "--durations",
        type=Path,
        metavar="TABLE",
        help="each clip's length; without it you get only event F1",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        help="the least score that counts in F1 (default: 0.5, or all of a table's events)",
    )
    parser.add_argument(
        "--only_scored",
        action="store_true",
        help="leave out the clips that have no frame scores, which otherwise count as missed",
    )
    parser.add_argument(
        "--collar",
        type=float,
        metavar="SECONDS",
        help="the tolerance on onsets and offsets (default 0.2)",
    )
    parser.add_argument(
        "--iou",
        type=float,
        metavar="P",
        help="match events whose intersection over union is above P, in place of --collar",
    )
    parser.add_argument("--seed", type=int, help="the seed of the resamples (default 0)")
    parser.add_argument("--json", action="store_true", help="print the overall metrics as JSON")
    add_scorer(parser)
