"""Sending a step's values to any of Lightning's loggers."""

from collections.abc import Iterable, Mapping

import numpy as np
from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only


@rank_zero_only
def log_step(
    loggers: Iterable[Logger],
    numbers: Mapping[str, float],
    vectors: Mapping[str, np.ndarray],
    step: int,
) -> None:
    """A vector is a histogram where a logger draws those, and elsewhere `NAME/0`, `NAME/1`..."""
    finite = {name: values for name, values in vectors.items() if np.isfinite(values).all()}
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            import wandb

            histograms = {
                name: wandb.Histogram(list(own), num_bins=16) for name, own in finite.items()
            }
            logger.log_metrics({**numbers, **histograms}, step)  # type: ignore[dict-item]
        elif isinstance(logger, TensorBoardLogger):
            logger.log_metrics(numbers, step)
            for name, values in finite.items():
                logger.experiment.add_histogram(name, values, step)
        else:
            series = {f"{k}/{i}": float(v) for k, own in vectors.items() for i, v in enumerate(own)}
            logger.log_metrics({**numbers, **series}, step)
