"""From a preset and command-line options to a model, a data module and a Trainer's settings."""

import functools
import pkgutil
import re
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError, Namespace
from lightning import LightningDataModule, LightningModule
from lightning.pytorch.cli import ArgsType, LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch import nn

from sedmeta.checkpoints.migrations import with_earlier_defaults
from sedmeta.config.arguments import Options, as_arguments, named_values, prepared_for, split_off
from sedmeta.config.cluster import launched_devices
from sedmeta.config.merging import flattened
from sedmeta.config.parser_errors import essence
from sedmeta.config.stages import read_stages
from sedmeta.config.yaml_files import Config
from sedmeta.core.errors import SedmetaError, require, suggestion
from sedmeta.core.module_config import build
from sedmeta.data import detection, episodes  # noqa: F401  (for class names without their path)
from sedmeta.methods import Method

_LARGEST_SEED = 2**32 - 1
_TRAINER_DEFAULTS = {
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 10,
}


class Setup(LightningCLI):
    """A LightningCLI that starts from a preset, runs nothing, and words its errors for users.

    Given a `trained` model, it configures only the data and the Trainer.
    """

    def __init__(self, preset: Config, options: Options, trained: Method | None = None) -> None:
        for_stages, self.arguments = split_off(as_arguments(options), "stages")
        self.stages = read_stages(preset.get("stages"), for_stages)
        self.preset = prepared_for(
            self.arguments, {k: v for k, v in preset.items() if k != "stages"}
        )
        self.is_for_training = trained is None
        super().__init__(
            LightningModule if trained else Method,
            LightningDataModule,
            subclass_mode_model=not trained,
            subclass_mode_data=True,
            trainer_defaults=_TRAINER_DEFAULTS | launched_devices(),
            seed_everything_default=0,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={"exit_on_error": False, "prog": "sedmeta", "allow_abbrev": False},
            run=False,
        )
        self.model: Method = trained or self.config_init["model"]
        self.datamodule: LightningDataModule = self.config_init["data"]
        task = getattr(self.datamodule, "task", self.model.task)
        require(
            task == self.model.task, f"The model does {self.model.task}; the data is for {task}."
        )
        self.trainer_settings = dict(self.config_init["trainer"].items())
        self.resolved: Config = self._dumped(self.config) | (
            {"stages": self.stages} if self.stages else {}
        )
        """Every option, as `config.yaml` holds them."""

    def _dumped(self, config: Namespace) -> Config:
        return yaml.safe_load(self.parser.dump(config, skip_unset=False))

    def completed(self, stored: Config) -> Config:
        """A run's `stored` options, with the defaults of any that have been added since."""
        stored = with_earlier_defaults(stored)
        own = {name: value for name, value in stored.items() if name != "stages"}
        try:
            config = self.parser.parse_args([f"--config={yaml.safe_dump(own)}"])
        except ArgumentError:
            return stored
        config.pop("config")
        return stored | self._dumped(config)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        """The options of a run that are neither the model's, the data's nor the Trainer's."""
        if self.is_for_training:
            purpose = "A run folder or checkpoint whose matching weights this run starts from."
            parser.add_argument("--init_from", type=str | None, help=purpose)

    def parse_arguments(self, parser: LightningArgumentParser, args: ArgsType) -> None:
        """The preset, and then the options."""
        try:
            self.config = parser.parse_args(
                [f"--config={yaml.safe_dump(self.preset)}", *self.arguments]
            )
        except ArgumentError as error:
            raise SedmetaError(self._reword(parser, str(error))) from error
        self.config.pop("config")
        seed = self.config["seed_everything"]
        require(
            0 <= seed <= _LARGEST_SEED,
            f"seed_everything must lie between 0 and {_LARGEST_SEED}, not {seed}.",
        )
        require(
            "lightning.pytorch.callbacks.Timer'" not in repr(self.config["trainer.callbacks"]),
            "Timer is not supported here: it counts earlier starts too. Use --trainer.max_time.",
        )
        if root := self.config.get("data.init_args.root"):  # so config.yaml serves from anywhere
            self.config["data.init_args.root"] = Path(root).expanduser().resolve()
        if source := self.config.get("init_from"):
            self.config["init_from"] = str(Path(source).expanduser().resolve())
        self._settle_learning_rate()

    def _settle_learning_rate(self) -> None:
        """An optimiser's `lr` is another name for the method's `learning_rate`."""
        own, method = "model.init_args.optimizer.init_args.lr", "model.init_args.learning_rate"
        if own not in self.config or method not in self.config:
            return
        typed = named_values(self.arguments)
        inline = re.search(r"\blr\b", typed.get("model.optimizer", ""))
        is_typed = inline or "model.optimizer.lr" in typed
        if "model.learning_rate" in typed:
            require(
                not is_typed or self.config[own] == self.config[method],
                "model.optimizer.lr and model.learning_rate are the same thing. Give one.",
            )
        elif is_typed or "model.optimizer.lr" in flattened(self.preset):
            self.config[method] = self.config[own]
        self.config[own] = self.config[method]

    def instantiate_classes(self) -> None:
        """All but the Trainer, which needs the run's own parts."""
        config = self.config.clone()
        for key in ("model.init_args.optimizer", "model.init_args.scheduler"):
            if isinstance(spec := config.get(key), Namespace) and _is_plain(spec):
                # The parser's own stand-in for the class would hide it from the checkpoint.
                keywords = vars(spec.get("init_args", Namespace())) | spec.get("dict_kwargs", {})
                config[key] = functools.partial(pkgutil.resolve_name(spec.class_path), **keywords)
        try:
            self.config_init = self.parser.instantiate(
                config, instantiators=[(build, nn.Module, True)]
            )
        except (ValueError, ImportError, MisconfigurationException) as error:
            raise SedmetaError(essence(str(error))) from error

    def _reword(self, parser: LightningArgumentParser, message: str) -> str:
        if re.search(r"required.*\broot\b|\broot\b.* required", message):
            return "Say where the data is, with --data.root FOLDER."
        unknown = re.search(
            r"(?:[Oo]ption|[Kk]ey) '([^']+)' is not|[Uu]nrecognized arguments: (\S+)", message
        )
        if not unknown:
            return essence(message)
        name = (unknown[1] or unknown[2]).partition("=")[0].lstrip("-")
        typed = [a.partition("=")[0][2:] for a in self.arguments if a.startswith("--")]
        name = next((t for t in [*typed, *flattened(self.preset)] if t.endswith(name)), name)
        return f"There is no option {name}.{suggestion(name, self._known_options(parser))}"

    def _known_options(self, parser: LightningArgumentParser) -> list[str]:
        classes = {
            key.removesuffix(".class_path"): value
            for key, value in flattened(self.preset).items()
            if key.endswith(".class_path")
        }
        arguments = [f"--{key}={value}" for key, value in sorted(classes.items())]  # parents first
        defaults = parser.parse_args(arguments, _skip_validation=True)
        return list(flattened(defaults.as_dict()))


def _is_plain(spec: Namespace) -> bool:
    """Whether its arguments are all values. A text with a dot may be a function to import."""
    values: list[Any] = list(vars(spec.get("init_args", Namespace())).values())
    return not any(isinstance(v, Namespace) or ("'" in repr(v) and "." in repr(v)) for v in values)
