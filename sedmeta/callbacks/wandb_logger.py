"""Weights & Biases, in such a way that losing it never loses the run."""

import functools
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.loggers.logger import DummyLogger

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
        audio: Upload the sound of a detector's four test timelines, and their spectrograms.
    """

    project: str
    group: str | None = None
    tags: tuple[str, ...] = ()
    offline: bool = False
    artifacts: bool = False
    audio: bool = False


class RunWandbLogger(WandbLogger):
    """Lightning's logger, but silent until one rank calls `start`, and never fatal."""

    def __init__(self, settings: Wandb) -> None:
        self.entity, _, project = settings.project.rpartition("/")
        super().__init__(project=project)
        self.settings = settings
        self.stage = ""  # that the metrics are of, unless it is the last
        self.warned = False

    @property
    def experiment(self) -> Any:
        """The W&B run. Lightning asks for it before it is known that there will be a run."""
        return DummyLogger().experiment if self._experiment is None else self._experiment

    def start(self, folder: Path, run_id: str) -> None:
        """Begin the run of that id, or continue it; offline if W&B cannot be reached."""
        import wandb  # takes a second, so only runs that use it import it

        def connect(offline: bool) -> None:
            self._experiment = wandb.init(
                entity=self.entity or None,
                project=self.name,
                group=self.settings.group,
                tags=self.settings.tags or None,
                name=folder.resolve().name,
                id=run_id,
                resume="allow",  # offline too, or `wandb sync` puts each start over the last
                dir=folder.resolve(),
                mode="offline" if offline else None,
                reinit="create_new",
                settings=wandb.Settings(console="off", init_timeout=30, finish_timeout=120),
            )
            # W&B's own step may never go back, but a resumed run's does.
            self._experiment.define_metric("*", step_metric="step")

        if self._experiment is not None:
            return
        if not self._attempt(lambda: connect(self.settings.offline)) and not self.settings.offline:
            log.warning(f"Logging offline. Upload later with: wandb sync {folder}/wandb/offline-*")
            self._attempt(lambda: connect(offline=True))

    def log_hyperparams(self, params: Any) -> None:
        """Add to the run's config."""
        if self._experiment is not None:
            self._attempt(functools.partial(super().log_hyperparams, params))

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        """Log against `step`."""
        if self._experiment is not None:
            named = {f"{self.stage}/{k}".lstrip("/"): value for k, value in metrics.items()}
            self._attempt(functools.partial(super().log_metrics, named | {"step": step or 0}))

    def log_media(self, make: Callable[[], Mapping[str, Any]], step: int) -> None:
        """Log what `make` gives. Only the rank that has the run calls it."""
        if self._experiment is not None:
            self._attempt(lambda: self.log_metrics(make(), step))

    def upload(self, checkpoint: Path) -> None:
        """As an artifact, if the settings ask for one."""
        if (run := self._experiment) is not None and self.settings.artifacts:
            self._attempt(lambda: run.log_artifact(checkpoint, f"model-{run.id}", "model"))

    def finish(self, failure: type[BaseException] | None = None, *_: object) -> None:
        """Takes the arguments of a context manager's `__exit__`."""
        run, self._experiment = self._experiment, None
        if run is not None and failure is Preempted:
            self._attempt(run.mark_preempting)
        if run is not None:
            self._attempt(lambda: run.finish(exit_code=int(failure is not None)))

    def _attempt(self, call: Callable[[], object]) -> bool:
        try:
            call()
        except Exception as error:
            if not self.warned:
                log.warning(f"W&B failed, and the run goes on: {error}")
            self.warned = True
            return False
        return True
