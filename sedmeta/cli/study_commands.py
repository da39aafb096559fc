"""The commands for many runs at once."""

from argparse import Namespace
from pathlib import Path

from sedmeta.cli.command import Commands, add_command
from sedmeta.core.errors import require


def sweep(arguments: Namespace) -> None:
    """Train a grid of settings and seeds. The same command again skips finished runs."""
    from sedmeta.studies.sweeps import sweep

    require(
        all("=" in root for root in arguments.root),
        "Write --root as NAME=FOLDER, such as esc50=data/ESC-50.",
    )
    roots = dict(root.split("=", 1) for root in arguments.root)
    if arguments.only_root:
        roots[""] = arguments.only_root
    settings = {name: getattr(arguments, name) for name in ("seeds", "jobs", "slurm", "wandb")}
    sweep(arguments.file, arguments.out, roots, arguments.options, **settings)


def report(arguments: Namespace) -> None:
    """Write tables, plots and one HTML page from finished runs."""
    from sedmeta.studies.reporting import report

    print(report(arguments.folders, arguments.out))


def add_commands(commands: Commands) -> None:
    """Add `sweep` and `report` to the command line."""
    parser = add_command(
        commands, "sweep", sweep, options="Options for every run may follow, as for fit."
    )
    parser.add_argument("file", help="a name from `sedmeta list --sweeps`, or a YAML file")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder for all the runs"
    )
    parser.add_argument(
        "--data.root",
        dest="only_root",
        metavar="DIR",
        help="where the sweep's first or only corpus is",
    )
    parser.add_argument(
        "--root",
        action="append",
        default=[],
        metavar="NAME=DIR",
        help="where a corpus is, such as esc50=data/esc50; give it once for each",
    )
    parser.add_argument(
        "--seeds",
        type=int,
        nargs="+",
        metavar="N",
        help="use these seeds, in place of the sweep's own",
    )
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="runs at a time (default: one per GPU)"
    )
    parser.add_argument(
        "--slurm", action="store_true", help="only write a SLURM job array, DIR/array.sbatch"
    )
    parser.add_argument("--wandb", metavar="PROJECT", help="log each run to Weights & Biases")

    parser = add_command(commands, "report", report)
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="DIR", help="runs, or folders of runs"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default="report",
        metavar="DIR",
        help="the folder to write (default report)",
    )
