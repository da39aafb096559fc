"""A run's folder: what it holds, and whether a command may continue it."""

import csv
import datetime
import importlib.metadata
import io
import os
import platform
import shutil
import subprocess
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from sedmeta._utils.files import BEST, LAST, read_json, read_text, write_json, write_text
from sedmeta.config.merging import flattened
from sedmeta.config.yaml_files import Config, read_yaml
from sedmeta.core.errors import SedmetaError, refuse_problems, require

History = dict[int, dict[str, float]]
LENGTH_OPTIONS = ("trainer.max_steps", "trainer.max_epochs")
# The data may move, because its fingerprint is checked.
FREE_OF_RESULTS = (
    *("trainer.accelerator", "trainer.devices", "trainer.num_nodes", "trainer.strategy"),
    *("trainer.enable_progress_bar", "trainer.max_time", "data.root", "data.cache"),
    *("model.max_tasks_per_pass", "model.fast_paths", "model.compile"),
)
_PACKAGES = ("sedmeta", "torch", "torchaudio", "lightning", "torchmetrics", "numpy", "soundfile")


Changes = dict[str, tuple[Any, Any]]


class RunFolder:
    """The paths within a run. An earlier stage's record has another name, so reports pass it by."""

    def __init__(self, path: str | Path, record: str = "run.json") -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.yaml"
        self.record = self.path / record
        self.history = self.path / "metrics.csv"
        self.results = self.path / "metrics.json"
        self.checkpoints = self.path / "checkpoints"
        self.last, self.best = self.checkpoints / LAST, self.checkpoints / BEST
        # Stages and a user's loggers may write here before there is a record.
        self._claim = self.path / ".run_id"

    def stage(self, name: str) -> RunFolder:
        """The folder of one of the run's earlier stages."""
        return RunFolder(self.path / "stages" / name, "stage.json")

    @property
    def has_progress(self) -> bool:
        """Whether there is anything that starting afresh would destroy."""
        return self.results.exists() or self.last.exists() or self.best.exists()

    def require_continuable(self, config: Config, complete: Callable[[Config], Config]) -> Changes:
        """Refuse a folder that holds something else, or a run with other options.

        Returns the changes that are allowed. `complete` adds to the stored options the defaults of
        those that a later release brought.
        """
        if not self.record.exists():
            is_empty = not self.path.exists() or (
                self.path.is_dir() and not any(self.path.glob("[!.]*"))
            )
            require(
                is_empty or (self._claim.exists() and not self.has_progress),
                f"{self.path} exists and is not a run. Choose another --out.",
            )
        if not self.has_progress:
            return {}
        stored = read_yaml(self.config)
        changes = {} if stored == config else _differences(complete(stored), config)
        refuse_problems(
            [
                f"{name} was {before} and is now {now}"
                for name, (before, now) in changes.items()
                if not name.startswith((*FREE_OF_RESULTS, *LENGTH_OPTIONS))
            ],
            f"{self.path} holds a run with other options. Choose another --out, or restore:",
        )
        return changes

    def claim(self) -> str:
        """Mark the folder as a run's, and return the run's id."""
        if not self._claim.exists():
            write_text(self._claim, uuid.uuid4().hex[:12])
        own = self.read_record().get("id") or os.environ.get("WANDB_RUN_ID")
        return own or read_text(self._claim)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system frees the lock when the job dies, however it dies."""
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout as error:
            raise SedmetaError(
                f"Another job is writing {self.path}. Choose another --out."
            ) from error
        except OSError as error:
            raise SedmetaError(f"Cannot write {self.path}: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()

    def read_record(self) -> dict[str, Any]:
        """What `run.json` holds, or nothing before the run's first start."""
        return read_json(self.record) if self.record.exists() else {}

    def begin(self, config: Config, facts: dict[str, Any], start: dict[str, Any]) -> None:
        """Note the run's `facts`, and the details of this `start`, which may be a resume."""
        start = {
            "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            **start,
            "versions": {"python": platform.python_version()}
            | {name: importlib.metadata.version(name) for name in _PACKAGES},
            "git_commit": _git_commit(),
        }
        record = self.read_record()
        if self.results.exists():
            step = record.get("trained_steps") or max(
                read_history(self.history), default=start["step"]
            )
            self.results.replace(self.path / f"metrics_step{step}.json")
        record.pop("trained_steps", None)
        # The config comes first: a record without one could not be checked.
        self.claim()
        write_text(self.config, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        write_json(self.record, record | facts | {"starts": [*record.get("starts", []), start]})

    def note(self, facts: dict[str, Any] | None = None, **of_this_start: Any) -> None:
        """Add to the record."""
        record = self.read_record() | (facts or {})
        record["starts"][-1] |= of_this_start
        write_json(self.record, record)


def _differences(before: Config, now: Config) -> Changes:
    old, new = flattened(before), flattened(now)
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    # Another class comes with other options, which need no mention.
    classes = tuple(
        name.removesuffix("class_path") for name in changed if name.endswith("class_path")
    )
    return {
        name: (old.get(name), new.get(name))
        for name in changed
        if name.endswith("class_path") or not name.startswith(classes)
    }


def read_history(path: Path) -> History:
    """Each step's row of a `metrics.csv`, which a run without a logger lacks."""
    rows = csv.DictReader(io.StringIO(read_text(path) if path.exists() else ""))
    try:
        return {int(row.pop("step")): {k: float(v) for k, v in row.items() if v} for row in rows}
    except (KeyError, TypeError, ValueError) as error:
        raise SedmetaError(f"{path} is damaged. Restore it, or delete it.") from error


def _git_commit() -> str | None:
    """Of the working folder's repository, where a user's own presets and backbones are."""
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return (
        subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    )
