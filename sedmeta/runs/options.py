"""From a preset and command-line options to a model, a data module and a Trainer's settings."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import yaml
from jsonargparse import ArgumentError
from lightning import LightningDataModule, Trainer
from lightning.pytorch.cli import ArgsType, LightningArgumentParser, LightningCLI
from torch import nn

from sedmeta.callbacks import StepProgress
from sedmeta.contracts.blueprint import build
from sedmeta.contracts.errors import SedmetaError, require, suggestion
from sedmeta.methods import Method
from sedmeta.runs.presets import Config, flattened

Options = Sequence[str] | Mapping[str, Any]
"""As typed, `["--data.ways", "3"]`, or by name, `{"data.ways": 3}`."""

_TRAINER_DEFAULTS = {
    "devices": 1,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "log_every_n_steps": 10,
}


def as_arguments(options: Options) -> list[str]:
    if not isinstance(options, Mapping):
        return list(map(str, options))
    return [
        f"--{name}={value if isinstance(value, str | Path) else json.dumps(value)}"
        for name, value in options.items()
    ]


class Setup(LightningCLI):
    """A LightningCLI that starts from a preset, runs nothing, and words its errors for users."""

    def __init__(
        self, preset: Config, options: Options, model: type[Method] | Callable[[], Method] = Method
    ) -> None:
        self.preset, self.arguments = preset, as_arguments(options)
        super().__init__(
            model,
            LightningDataModule,
            subclass_mode_model=isinstance(model, type),
            subclass_mode_data=True,
            trainer_defaults=_TRAINER_DEFAULTS,
            seed_everything_default=0,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={"exit_on_error": False, "prog": "sedmeta", "allow_abbrev": False},
            run=False,
        )
        task = getattr(self.datamodule, "task", self.model.task)
        require(
            task == self.model.task, f"The model does {self.model.task}; the data is for {task}."
        )
        self.resolved: Config = yaml.safe_load(self.parser.dump(self.config, skip_none=False))

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_instantiator(build, nn.Module)

    def parse_arguments(self, parser: LightningArgumentParser, args: ArgsType) -> None:
        try:
            # YAML text, unlike JSON, keeps a class name such as NA or 1e3 as it was typed.
            preset = yaml.safe_dump(self.preset)
            self.config = parser.parse_args([f"--config={preset}", *self.arguments])
        except ArgumentError as error:
            raise SedmetaError(self._reword(parser, str(error))) from error
        self.config.pop("config")

    def _reword(self, parser: LightningArgumentParser, message: str) -> str:
        if re.search(r"required.*\broot\b|\broot\b.* required", message):
            return "Say where the data is, with --data.root FOLDER."
        unknown = re.search(
            r"(?:[Oo]ption|[Kk]ey) '([^']+)' is not|[Uu]nrecognized arguments: (\S+)", message
        )
        if not unknown:
            lines = [line.strip(" -") for line in message.splitlines()]
            reasons = [
                line
                for line in lines
                if not re.match("Errors|Subtypes|Given value type|.*NoneType", line)
            ]
            return " ".join(dict.fromkeys(reasons))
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
        arguments = [f"--{key}={value}" for key, value in classes.items()]
        defaults = parser.parse_args(arguments, _skip_validation=True)
        return list(flattened(defaults.as_dict()))

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        return None  # type: ignore[return-value]  # it needs the run folder: see `make_trainer`

    def make_trainer(self, loggers: list, callbacks: list, plugins: list) -> Trainer:
        """The configured Trainer, with a run's own parts added to any that the user named."""
        settings = dict(self.config_init["trainer"].items())
        for key, own in {"logger": loggers, "callbacks": callbacks, "plugins": plugins}.items():
            named = settings[key] if settings[key] not in (None, True, False) else []
            settings[key] = [*(named if isinstance(named, list) else [named]), *own]
        if settings["enable_progress_bar"] is not False:
            settings["callbacks"].append(StepProgress())
        settings["logger"] = settings["logger"] or False
        settings["enable_checkpointing"] = settings["enable_checkpointing"] is not False and bool(
            callbacks
        )
        if settings["accelerator"] == "auto":  # Apple's MPS lacks float64, which the metrics use
            settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
        settings["precision"] = settings["precision"] or fastest_precision(settings["accelerator"])
        return Trainer(**settings)


def fastest_precision(accelerator: object) -> str:
    """Mixed bfloat16 where the hardware has it, since emulating it is slower than float32."""
    if accelerator == "cpu":
        native = torch.cpu._is_avx512_bf16_supported()
    else:
        native = torch.cuda.is_available() and torch.cuda.is_bf16_supported(
            including_emulation=False
        )
    return "bf16-mixed" if native else "32-true"
