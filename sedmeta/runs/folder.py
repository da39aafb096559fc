"""A run's folder: what it holds, and whether a command may continue it."""

import csv
import datetime
import importlib.metadata
import io
import platform
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from sedmeta._utils.files import BEST, LAST, read_json, read_text, write_json, write_text
from sedmeta.config.presets import Config, flattened, read_yaml
from sedmeta.core.errors import SedmetaError, refuse_problems, require

History = dict[int, dict[str, float]]
LENGTH_OPTIONS = ("trainer.max_steps", "trainer.max_epochs")
# The data may move, because its fingerprint is checked.
FREE_OF_RESULTS = (
    *("trainer.accelerator", "trainer.devices", "trainer.num_nodes", "trainer.strategy"),
    *("trainer.enable_progress_bar", "model.max_tasks_per_pass", "data.root", "data.cache"),
)
_PACKAGES = ("sedmeta", "torch", "torchaudio", "lightning", "torchmetrics", "numpy", "soundfile")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.yaml"
        self.record = self.path / "run.json"
        self.history = self.path / "metrics.csv"
        self.results = self.path / "metrics.json"
        self.checkpoints = self.path / "checkpoints"
        self.last, self.best = self.checkpoints / LAST, self.checkpoints / BEST

    def require_continuable(self, config: Config) -> None:
        """Refuse a folder that holds something else, or a run with other options."""
        if not self.record.exists():
            require(
                not self.path.exists() or (self.path.is_dir() and not any(self.path.glob("[!.]*"))),
                f"{self.path} exists and is not a run. Choose another --out.",
            )
        elif self.results.exists() or any(self.checkpoints.glob("*.ckpt")):
            refuse_problems(
                [
                    f"{name} was {before} and is now {now}"
                    for name, (before, now) in self.changes(config).items()
                    if not name.startswith((*FREE_OF_RESULTS, *LENGTH_OPTIONS))
                ],
                f"{self.path} holds a run with other options. Choose another --out, or restore:",
            )

    def changes(self, config: Config) -> dict[str, tuple[Any, Any]]:
        before, now = flattened(read_yaml(self.config)), flattened(config)
        # An option on one side only comes with another class, or with a later release.
        return {
            name: (before[name], now[name])
            for name in now
            if before.get(name, now[name]) != now[name]
        }

    def is_finished(self, config: Config) -> bool:
        if not self.results.exists() or set(LENGTH_OPTIONS) & set(changes := self.changes(config)):
            return False
        # Nothing will read the data, so nothing can vouch that it is the same.
        require(
            "data.root" not in changes,
            f"{self.path} is a finished run with another data.root. Choose another --out.",
        )
        return True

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
        write_json(self.record, record | facts | {"starts": [*record.get("starts", []), start]})
        if self.results.exists():
            self.results.replace(self.path / f"metrics_step{start['step']}.json")
        write_text(self.config, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))


def read_history(path: Path) -> History:
    rows = csv.DictReader(io.StringIO(read_text(path)))
    return {int(row.pop("step")): {k: float(v) for k, v in row.items() if v} for row in rows}


def _git_commit() -> str | None:
    """Of the working folder's repository, where a user's own presets and backbones are."""
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return (
        subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    )
