"""From a preset and command-line options to a model, a data module and a Trainer's settings."""

import os
import re
from pathlib import Path

import torch
import yaml
from jsonargparse import ArgumentError
from lightning import LightningDataModule, LightningModule, Trainer
from lightning.pytorch.cli import ArgsType, LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch import nn

from sedmeta.callbacks import StepProgress
from sedmeta.config.arguments import Options, as_arguments, with_classes_from
from sedmeta.config.presets import Config, flattened
from sedmeta.core.errors import SedmetaError, require, suggestion
from sedmeta.core.module_config import build
from sedmeta.methods import Method
from sedmeta.ops.precision import has_fast_bfloat16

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
        self.arguments = as_arguments(options)
        self.preset = with_classes_from(self.arguments, preset)
        super().__init__(
            LightningModule if trained else Method,
            LightningDataModule,
            subclass_mode_model=not trained,
            subclass_mode_data=True,
            trainer_defaults=_TRAINER_DEFAULTS | _launched_devices(),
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
        self.resolved: Config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))

    def parse_arguments(self, parser: LightningArgumentParser, args: ArgsType) -> None:
        try:
            self.config = parser.parse_args(
                [f"--config={yaml.safe_dump(self.preset)}", *self.arguments]
            )
        except ArgumentError as error:
            raise SedmetaError(self._reword(parser, str(error))) from error
        self.config.pop("config")
        if root := self.config.get("data.init_args.root"):  # so config.yaml serves from anywhere
            self.config["data.init_args.root"] = Path(root).expanduser().resolve()

    def instantiate_classes(self) -> None:
        """All but the Trainer, which needs the run's own parts: see `make_trainer`."""
        try:
            self.config_init = self.parser.instantiate(
                self.config, instantiators=[(build, nn.Module, True)]
            )
        except ValueError as error:
            raise SedmetaError(_essence(str(error))) from error

    def _reword(self, parser: LightningArgumentParser, message: str) -> str:
        if re.search(r"required.*\broot\b|\broot\b.* required", message):
            return "Say where the data is, with --data.root FOLDER."
        unknown = re.search(
            r"(?:[Oo]ption|[Kk]ey) '([^']+)' is not|[Uu]nrecognized arguments: (\S+)", message
        )
        if not unknown:
            return _essence(message)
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

    def make_trainer(self, loggers: list, callbacks: list, plugins: list) -> Trainer:
        """The configured Trainer, with a run's own parts added to any that the user named."""
        settings = dict(self.config_init["trainer"].items())
        for key, own in {"logger": loggers, "callbacks": callbacks, "plugins": plugins}.items():
            named = settings[key] if settings[key] not in (None, True, False) else []
            settings[key] = [*(named if isinstance(named, list) else [named]), *own]
        if settings["enable_progress_bar"] is not False:
            settings["callbacks"].append(StepProgress())
        settings["logger"] = settings["logger"] or False
        settings["enable_checkpointing"] = bool(callbacks)
        if settings["accelerator"] == "auto":  # Apple's MPS lacks float64, which the metrics use
            settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
        if settings["precision"] is None:
            settings["precision"] = (
                "bf16-mixed" if has_fast_bfloat16(settings["accelerator"]) else "32-true"
            )
        require(
            not settings["gradient_clip_val"] and settings["accumulate_grad_batches"] == 1,
            "These methods compute their own gradient, so the Trainer's gradient_clip_val and "
            "accumulate_grad_batches do not apply.",
        )
        try:
            return Trainer(**settings)
        except (MisconfigurationException, ValueError) as error:
            raise SedmetaError(str(error)) from error


def _launched_devices() -> dict[str, int]:
    """One device, unless torchrun has started a process for each of several."""
    devices = int(os.environ.get("LOCAL_WORLD_SIZE", 0))
    if not devices:
        return {"devices": 1}
    return {"devices": devices, "num_nodes": int(os.environ["WORLD_SIZE"]) // devices}


def _essence(message: str) -> str:
    """The option and the reason, without the parser's account of each type that it tried."""
    noise = (
        r"Parser key|Problem with given|Errors|Subtypes|Given value|Does not validate|.*NoneType'>$"
    )
    lines = (line.strip(" -") for line in message.splitlines())
    reasons = " ".join(dict.fromkeys(line for line in lines if not re.match(noise, line)))
    option = ".".join(re.findall(r'Parser key "(.+?)"', message)).replace(".init_args", "")
    reasons = re.sub(r"<class '(.+?)'>|typing\.Literal", r"\1", reasons).replace(
        "Expected a ", "Expected "
    )
    return f"{option}: {reasons}" if option else reasons
