"""`metrics.csv`: a row for each logged step, which a resumed run continues."""

import csv
import io
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from sedmeta._utils.files import write_text
from sedmeta.runs.folder import read_history

_SECONDS_BETWEEN_WRITES = 30


class HistoryLogger(Logger):
    """Keeps the rows up to `step`, and forgets those that a killed run logged after it."""

    name = version = "history"

    def __init__(self, path: Path, step: int) -> None:
        super().__init__()
        self.path = path
        earlier = read_history(path) if step and path.exists() else {}
        self.rows = {logged: row for logged, row in earlier.items() if logged <= step}
        self.written, self.changed = time.monotonic(), False

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in config.yaml."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.rows.setdefault(step or 0, {}).update(metrics)
        self.changed = True
        if time.monotonic() - self.written > _SECONDS_BETWEEN_WRITES:
            self.save()

    @rank_zero_only
    def save(self) -> None:
        if not self.changed:
            return
        self.written, self.changed = time.monotonic(), False
        names = dict.fromkeys(name for row in self.rows.values() for name in row)
        text = io.StringIO()
        writer = csv.DictWriter(text, ["step", *sorted(names, key=lambda n: n.startswith("task_"))])
        writer.writeheader()
        writer.writerows({"step": step, **row} for step, row in sorted(self.rows.items()))
        write_text(self.path, text.getvalue())
