"""Weights & Biases, in such a way that losing it never loses the run."""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger

from sedmeta.core.errors import Preempted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wandb:
    """Where and how a run appears in Weights & Biases.

    Args:
        project: `PROJECT` or `ENTITY/PROJECT`.
        group: Runs that belong together, such as the seeds of one setting.
        tags: Labels to filter by.
        offline: Write to the run folder only, for `wandb sync` to upload later.
        artifacts: Upload the best checkpoint when the run ends.
    """

    project: str
    group: str | None = None
    tags: tuple[str, ...] = ()
    offline: bool = False
    artifacts: bool = False


class WandbReporter(Logger):
    """Does nothing until `start`, which one rank calls."""

    name = version = "wandb"

    def __init__(self, settings: Wandb) -> None:
        super().__init__()
        self.settings = settings
        self.run: Any = None
        self.warned = False

    def start(self, folder: Path, run_id: str, config: Mapping[str, Any]) -> None:
        import wandb  # takes a second, so only runs that use it import it

        entity, _, project = self.settings.project.rpartition("/")

        def connect(offline: bool) -> None:
            self.run = wandb.init(
                entity=entity or None,
                project=project,
                group=self.settings.group,
                tags=self.settings.tags or None,
                name=folder.resolve().name,
                id=run_id,
                resume=None if offline or os.environ.get("WANDB_MODE") == "offline" else "allow",
                dir=folder.resolve(),
                mode="offline" if offline else None,
                reinit="create_new",
                settings=wandb.Settings(console="off", init_timeout=30, finish_timeout=120),
            )
            self.run.config.update(dict(config), allow_val_change=True)
            # W&B's own step may never go back, but a resumed run's does.
            self.run.define_metric("*", step_metric="step")

        if not self._attempt(lambda: connect(self.settings.offline)) and not self.settings.offline:
            log.warning(f"Logging offline. Upload later with: wandb sync {folder}/wandb/offline-*")
            self._attempt(lambda: connect(offline=True))

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """`start` has sent the whole config."""

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if self.run is not None:
            self._attempt(lambda: self.run.log({**metrics, "step": step}))

    def log_media(self, make: Callable[[], Mapping[str, Any]], step: int) -> None:
        if self.run is not None:
            self._attempt(lambda: self.log_metrics(make(), step))

    def upload(self, checkpoint: Path) -> None:
        if self.run is not None and self.settings.artifacts:
            self._attempt(
                lambda: self.run.log_artifact(checkpoint, f"model-{self.run.id}", "model")
            )

    def finish(self, failure: type[BaseException] | None = None, *_: object) -> None:
        """Takes the arguments of a context manager's `__exit__`."""
        if self.run is not None and failure is Preempted:
            self._attempt(self.run.mark_preempting)
        if self.run is not None:
            self._attempt(lambda: self.run.finish(exit_code=int(failure is not None)))
            self.run = None

    def _attempt(self, call: Callable[[], object]) -> bool:
        try:
            call()
        except Exception as error:
            if not self.warned:
                log.warning(f"W&B failed, and the run goes on: {error}")
            self.warned = True
            return False
        return True
