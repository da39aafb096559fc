"""`sedmeta test`: evaluate a checkpoint, on its own data or on other data."""

import logging
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, cast

from lightning import Trainer

from sedmeta._utils.console import quiet_lightning
from sedmeta._utils.files import require_new_folder, write_json
from sedmeta.checkpoints.reading import find_checkpoint, read_checkpoint
from sedmeta.config.arguments import Options, as_arguments, named_values, split_off
from sedmeta.config.merging import merged
from sedmeta.config.parser import Setup
from sedmeta.config.presets import DATA_MODULES, load_preset
from sedmeta.config.trained_options import change_model
from sedmeta.config.trainer import lightning_errors_as_messages, make_trainer, own_seed
from sedmeta.config.yaml_files import Config
from sedmeta.core.errors import require, some_of
from sedmeta.methods import DetectionMethod, Method
from sedmeta.metrics.resampling import require_valid_resamples
from sedmeta.metrics.scoring import Scorer

log = logging.getLogger(__name__)

_FOR_TRAINING = (
    *("max_steps", "min_steps", "max_epochs", "min_epochs", "max_time", "overfit_batches"),
    *("limit_train_batches", "limit_val_batches", "val_check_interval", "check_val_every_n_epoch"),
    *("num_sanity_val_steps", "reload_dataloaders_every_n_epochs", "enable_checkpointing"),
)


@quiet_lightning()
@own_seed()
@lightning_errors_as_messages()
def evaluate(
    run: str | Path | Sequence[str | Path],
    options: Options = (),
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    allow: Collection[str] = (),
    scorer: Scorer = "sedmeta",
    against: str | Path | None = None,
    resamples: int | None = None,
) -> dict[str, float]:
    """The test metrics of a run folder or checkpoint. The run itself is left as it is.

    Args:
        run: A run folder or a checkpoint file; or several, to test the mean of their scores on the
            first one's data.
        options: Overrides of `data.*`, `trainer.*`, and the `model.*` that need no training.
        data: A data preset, in place of the one trained on.
        out: A new folder for the results and the raw scores.
        allow: Modules that may be imported for the model, besides sedmeta and torch.nn.
        scorer: Which code computes a detector's figures.
        against: Another detector, to test on the same clips and take paired differences from.
        resamples: Of the clips, for a detector's intervals. By default 1000; 0 gives none.
    """
    out = None if out is None else Path(out).expanduser()
    if out is not None:
        require_new_folder(out)
    for_model, rest = split_off(as_arguments(options), "model")
    unused = [name for name in named_values(rest) if name.removeprefix("trainer.") in _FOR_TRAINING]
    require(not unused, f"A test has no use for {some_of(unused)}.")
    runs = [run] if isinstance(run, str | Path) else list(run)
    require(runs, "Name a run to test.")
    require_valid_resamples(resamples or 0)
    entries, models = [], []
    for checkpoint in (
        read_checkpoint(find_checkpoint(own)) for own in [*runs, *filter(None, [against])]
    ):
        entries.append(checkpoint["sedmeta"])
        models.append(model := Method.restore(checkpoint, allow))
        require(
            model.task == models[0].task,
            f"Name runs of one task, not of {models[0].task} and {model.task}.",
        )
        change_model(model, for_model)
        model.keeps_raw_scores = out is not None or len(runs) > 1
        if isinstance(model, DetectionMethod):
            model.scorer = scorer
            model.resamples = model.resamples if resamples is None else resamples
        else:
            require(scorer == "sedmeta", f"{scorer} scores detectors, and this model is not one.")
            require(
                against is None and resamples is None,
                "--against and --resamples are for detectors. `report` compares few-shot runs.",
            )
    for entry, model in zip(entries, models, strict=True):
        config = _stored_options(entry | {"data": entries[0].get("data")})
        if data is not None:
            config = merged(config, load_preset(data, DATA_MODULES))
        require(
            "data" in config, "The checkpoint does not say what data to test on. Add --data NAME."
        )
        trainer = _test(Setup(config, rest, model))
    first, *others = models[: len(runs)]
    if others:
        first.score_ensemble(others)
    if against and isinstance(first, DetectionMethod):
        baseline = cast(DetectionMethod, models[-1])
        require(
            baseline.reference.clips == first.reference.clips,
            "The runs were not tested on the same clips. Leave out limit_test_batches.",
        )
        first.results = first.figures.against(baseline.figures).results()
    if out is not None and trainer.is_global_zero:
        first.write_test_outputs(out)
        write_json(out / "metrics.json", first.results)
    elif isinstance(first, DetectionMethod):
        log.info("With --out DIR, the detections and frame scores are written too.")
    return first.results


def _test(setup: Setup) -> Trainer:
    settings = setup.trainer_settings
    require(settings["limit_test_batches"] != 0, "With limit_test_batches 0 nothing is tested.")
    # Under SLURM, Lightning loads any hpc_ckpt in its root, which by default is the working folder.
    with tempfile.TemporaryDirectory() as scratch:
        writes_there = settings["logger"] is True or settings["profiler"] is not None
        trainer = make_trainer(settings, Path() if writes_there else Path(scratch))
        trainer.test(setup.model, datamodule=setup.datamodule, verbose=False)
    return trainer


def _stored_options(entry: dict[str, Any]) -> Config:
    """Only plain options of sedmeta's own data modules: the parser would import anything else."""
    # A run in mixed precision is tested in it wherever the hardware allows.
    config: Config = (
        {} if entry["precision"] == "bf16-mixed" else {"trainer": {"precision": entry["precision"]}}
    )
    match entry.get("data"):
        case {"class_path": str(class_path), "init_args": dict(arguments)}:
            require(
                class_path.startswith("sedmeta.data."),
                f"The checkpoint names {class_path} as its data.",
            )
            config["data"] = {"class_path": class_path, "init_args": arguments | {"cache": None}}
    return config
