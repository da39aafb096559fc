"""Frame scores that `detect --scores` keeps, and later calls reuse."""

from pathlib import Path

import numpy as np

from sedmeta._utils.files import write_text
from sedmeta.core.errors import require
from sedmeta.core.events import FrameScores
from sedmeta.inference.batch import (
    Input,
    require_writable,
)
from sedmeta.tables.names import clip_id
from sedmeta.tables.system_outputs import read_score_table, write_frame_scores


class KeptScores:
    """A table for each recording, and beside it a stamp of the model and file that it is from.

    Of all the `inputs`, this shard writes those that are its `own`.
    """

    def __init__(
        self, folder: Path, model: str, inputs: list[Input], own: list[Input], overwrite: bool
    ) -> None:
        self.folder, self.model = folder, model
        require(
            len(set(map(self._table, inputs))) == len(inputs),
            "Two recordings differ only in their suffix, so their scores would share a file.",
        )
        stale = [self._table(item) for item in own if not self._is_current(item)]
        require_writable(stale, [], overwrite)

    def _table(self, item: Input) -> Path:
        return self.folder / f"{clip_id(item.name)}.tsv"

    def _stamp(self, item: Input) -> tuple[Path, str]:
        table = self._table(item)
        states = [
            (s.st_size, s.st_mtime_ns, s.st_ctime_ns)
            for s in map(Path.stat, filter(Path.exists, (item.path, table)))
        ]
        return table.with_name(f".{table.name}.from"), repr((self.model, states))

    def _is_current(self, item: Input) -> bool:
        file, stamp = self._stamp(item)
        return file.is_file() and file.read_text() == stamp

    def read(self, item: Input) -> FrameScores | None:
        """The recording's scores, if they are of this model and this very file."""
        if not self._is_current(item):
            return None
        _, table = read_score_table(self._table(item))
        return FrameScores(
            table[:, 2:].astype(np.float32), table[:, 0], table[:, 1], np.array([len(table)])
        )

    def write(self, item: Input, scores: FrameScores, classes: list[str]) -> None:
        """Keep the recording's scores."""
        write_frame_scores(self.folder, scores, [item.name], classes)
        write_text(*self._stamp(item))
