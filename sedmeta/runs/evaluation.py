"""`sedmeta test`: evaluate a checkpoint, on its own data or on other data."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sedmeta._utils.files import require_new_folder, write_json
from sedmeta.config.arguments import Options
from sedmeta.config.parser import Setup
from sedmeta.config.presets import DATA_MODULES, Config, load_preset, merged
from sedmeta.core.errors import require
from sedmeta.methods.detection import DetectionMethod
from sedmeta.metrics.scoring import Scorer
from sedmeta.runs.checkpoint import find_checkpoint, read_checkpoint, restore_model

log = logging.getLogger(__name__)


def evaluate(
    run: str | Path,
    options: Options = (),
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    allow: Collection[str] = (),
    scorer: Scorer = "sedmeta",
) -> dict[str, float]:
    """The test metrics of a run folder or checkpoint. The run itself is left as it is.

    Args:
        run: A run folder or a checkpoint file.
        options: Overrides of `data.*` and `trainer.*`.
        data: A data preset, in place of the one trained on.
        out: A new folder for the results.
        allow: Modules that may be imported for the model, besides sedmeta and torch.nn.
        scorer: Which code computes a detector's figures.
    """
    out = None if out is None else Path(out).expanduser()
    if out is not None:
        require_new_folder(out)
    checkpoint = read_checkpoint(find_checkpoint(run))
    model = restore_model(checkpoint, allow)
    if isinstance(model, DetectionMethod):
        model.scorer = scorer
    else:
        require(scorer == "sedmeta", f"{scorer} scores detectors, and this model is not one.")
    config = _stored_options(checkpoint["sedmeta"])
    if data is not None:
        config = merged(config, load_preset(data, DATA_MODULES))
    require("data" in config, "The checkpoint does not say what data to test on. Add --data NAME.")

    setup = Setup(config, options, model)
    trainer = setup.make_trainer(loggers=[], callbacks=[], plugins=[])
    trainer.test(model, datamodule=setup.datamodule, verbose=False)
    if out is not None and trainer.is_global_zero:
        model.write_test_outputs(out)
        write_json(out / "metrics.json", model.results)
    elif isinstance(model, DetectionMethod):
        log.info("With --out DIR, the detections and frame scores are written too.")
    return model.results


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
