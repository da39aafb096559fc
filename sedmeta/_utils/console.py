"""What a command says while it works."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_LIGHTNING_NOTICES = [
    logging.getLogger(f"lightning.{name}")
    for name in (
        "pytorch.utilities.rank_zero",
        "fabric.utilities.rank_zero",
        "fabric.utilities.seed",
        "pytorch.accelerators.cuda",
        "fabric.utilities.distributed",
    )
]


def is_first_rank() -> bool:
    ranks = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
    return all(os.environ.get(name, "0") == "0" for name in ranks)


def report_on_stderr() -> None:
    logger = logging.getLogger("sedmeta")
    logger.handlers = [handler := logging.StreamHandler()]
    if sys.stderr.isatty():  # a message wipes the bars, which their next update draws below it
        handler.setFormatter(logging.Formatter("\r\x1b[J%(message)s"))
    logger.setLevel(logging.INFO if is_first_rank() else logging.WARNING)
    os.environ.setdefault("POSSIBLE_USER_WARNINGS", "off")
    _quieten_lightning()


def _quieten_lightning() -> None:
    """Its notices and hints are for those who build the Trainer themselves."""
    for logger in _LIGHTNING_NOTICES:
        logger.setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """For a call that builds its own Trainer in a user's process, which it leaves as it was."""
    levels = {logger: logger.level for logger in _LIGHTNING_NOTICES}
    with warnings.catch_warnings():
        _quieten_lightning()
        try:
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)
