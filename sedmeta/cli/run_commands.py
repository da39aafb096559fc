"""The commands that train and evaluate."""

import contextlib
import io
import re
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from sedmeta._utils.lazy import heavy_imports
from sedmeta.cli.command import Commands, add_allow, add_command, add_scorer
from sedmeta.cli.printing import print_results, print_table
from sedmeta.core.errors import require


def demo(arguments: Namespace) -> None:
    """Train and test on generated sounds: no download, account or GPU."""
    with heavy_imports():
        from sedmeta.studies.demo import demo

    with tempfile.TemporaryDirectory() as scratch:
        print_results(demo(arguments.out or scratch))


def list_presets(arguments: Namespace) -> None:
    """Show the presets that `fit` can train."""
    from sedmeta.config.presets import DATA_MODULES, EXPERIMENTS, descriptions
    from sedmeta.config.yaml_files import read_yaml
    from sedmeta.studies.sweep_plan import sweep_names

    if arguments.sweeps:
        presets = {name: read_yaml(path)["description"] for name, path in sweep_names().items()}
    else:
        presets = descriptions(DATA_MODULES if arguments.data else EXPERIMENTS)
    print_table(list(presets.items()))


def fit(arguments: Namespace) -> None:
    """Train a model, then test its best checkpoint. The same command again resumes."""
    if any(re.match(r"--(print_config|[\w.]+\.help)\b", word) for word in arguments.options):
        _explain(arguments)
        return
    require(arguments.out, "Name the run's folder, with --out RUN.")
    with heavy_imports():
        from sedmeta.callbacks.wandb_logger import Wandb
        from sedmeta.runs.training import fit

    settings = {
        name: getattr(arguments, f"wandb.{name}")
        for name in ("group", "tags", "offline", "artifacts", "audio")
    }
    require(
        arguments.wandb or not any(settings.values()), "The --wandb.* options need --wandb PROJECT."
    )
    with _output_on_stderr():
        results = fit(
            arguments.preset,
            arguments.out,
            arguments.options,
            data=arguments.data,
            init_from=arguments.init_from,
            wandb=Wandb(arguments.wandb, **settings) if arguments.wandb else None,
            checkpoint_minutes=arguments.checkpoint_minutes,
        )
    print_results(results)


def _output_on_stderr() -> contextlib.AbstractContextManager:
    """Stdout is for the figures, and callbacks print summaries, bars and profiles there."""
    return contextlib.redirect_stdout(sys.stderr)


def _explain(arguments: Namespace) -> None:
    """The parser's own answer, without its list of every `nn.Module` that torch has."""
    with heavy_imports():
        import yaml

        from sedmeta.config.arguments import split_off
        from sedmeta.config.parser import Setup
        from sedmeta.config.presets import preset_with_data
        from sedmeta.config.stages import read_stages

    config = preset_with_data(arguments.preset, arguments.data)
    with contextlib.redirect_stdout(io.StringIO()) as answer, contextlib.suppress(SystemExit):
        Setup(config, arguments.options)
    print(re.sub(r",\s+known\s+subclasses:[^)]*", "", answer.getvalue()), end="")
    stages = read_stages(config.get("stages"), split_off(arguments.options, "stages")[0])
    if stages and "--print_config" in arguments.options:
        print(yaml.safe_dump({"stages": stages}, sort_keys=False), end="")


def test(arguments: Namespace) -> None:
    """Evaluate a trained run, or an ensemble of several, on its own data or on other data."""
    with heavy_imports():
        from sedmeta.runs.evaluation import evaluate

    with _output_on_stderr():
        results = evaluate(
            arguments.run,
            arguments.options,
            data=arguments.data,
            out=arguments.out,
            allow=arguments.allow,
            scorer=arguments.scorer,
            against=arguments.against,
            resamples=arguments.resamples,
        )
    print_results(results)


def add_commands(commands: Commands) -> None:
    """Add `demo`, `list`, `fit` and `test`."""
    parser = add_command(commands, "demo", demo)
    parser.add_argument("--out", type=Path, help="keep the sounds and runs in this new folder")

    parser = add_command(commands, "list", list_presets)
    parser.add_argument("--data", action="store_true", help="show the data presets instead")
    parser.add_argument("--sweeps", action="store_true", help="show the sweeps instead")

    parser = add_command(
        commands,
        "fit",
        fit,
        options="Give the data as --data.root DIR. Any other option of the model, the data or "
        "Lightning's Trainer may follow: --model.inner_steps 4, --data.ways 3, "
        "--trainer.devices 4, --seed_everything 1. --print_config shows them all.",
    )
    parser.add_argument("preset", help="a name from `sedmeta list`, or a YAML file")
    parser.add_argument(
        "--out", type=Path, metavar="RUN", help="the folder for the checkpoints and results"
    )
    parser.add_argument(
        "--data", metavar="NAME", help="a data preset, in place of the preset's own"
    )
    parser.add_argument(
        "--init_from", metavar="RUN", help="start from this run's weights, where they fit"
    )
    parser.add_argument("--wandb", metavar="PROJECT", help="log to this Weights & Biases project")
    parser.add_argument("--wandb.group", metavar="NAME", help="the W&B run's group")
    parser.add_argument("--wandb.tags", nargs="+", default=(), metavar="TAG", help="its tags")
    parser.add_argument(
        "--wandb.offline", action="store_true", help="log only to RUN/wandb, to sync later"
    )
    parser.add_argument("--wandb.artifacts", action="store_true", help="upload the best checkpoint")
    parser.add_argument("--wandb.audio", action="store_true", help="upload four test recordings")
    parser.add_argument(
        "--checkpoint_minutes",
        type=float,
        default=10,
        metavar="N",
        help="the longest time between checkpoints (default 10)",
    )

    parser = add_command(
        commands,
        "test",
        test,
        options="You may add options of the data and the Trainer, and those of the model that "
        "can change after training: --data.root DIR, --data.shots 5, --model.median_seconds 0.2.",
    )
    parser.add_argument("run", type=Path, nargs="+", help="run folders or checkpoints")
    parser.add_argument("--data", metavar="NAME", help="a data preset, in place of the run's own")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="a new folder for metrics, detections and scores"
    )
    add_allow(parser)
    add_scorer(parser)
