"""`metrics.csv`: a row for each logged step, which a resumed run continues."""

import csv
import io
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import CSVLogger

from sedmeta._utils.files import write_text
from sedmeta.runs.folder import read_history

_SECONDS_BETWEEN_WRITES = 30


class HistoryLogger(CSVLogger):
    """Lightning's CSV logger, with a writer that resumes. Its own deletes an earlier file."""

    def __init__(self, path: Path, step: int) -> None:
        super().__init__(path.parent, name="", version="", flush_logs_every_n_steps=2**62)
        self._experiment: Any = _History(path, step)


class _History:
    """Keeps the rows up to `step`, and forgets those that a killed run logged after it."""

    def __init__(self, path: Path, step: int) -> None:
        self.path = path
        earlier = read_history(path) if step else {}
        self.rows = {logged: row for logged, row in earlier.items() if logged <= step}
        self.written, self.changed = time.monotonic(), False

    def log_hparams(self, params: Any) -> None:
        """They are in config.yaml."""

    @property
    def metrics(self) -> Mapping[int, Any]:
        return self.rows

    def log_metrics(self, metrics: Mapping[str, Any], step: int) -> None:
        self.rows.setdefault(step, {}).update(
            {k: float(v) for k, v in metrics.items() if k != "step"}
        )
        self.changed = True
        if time.monotonic() - self.written > _SECONDS_BETWEEN_WRITES:
            self.save()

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
