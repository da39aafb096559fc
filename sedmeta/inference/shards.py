"""`--shard I/N`: jobs that each take a share of the recordings, and fill one table together."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock

from sedmeta._utils.files import read_json, write_text
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.inference.batch import Input, Outcome, require_writable
from sedmeta.tables.annotations import Annotation

log = logging.getLogger(__name__)


class Shard(NamedTuple):
    """Every `total`th recording, from the `number`th on."""

    number: int = 1
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        """From I/N. An array may count from 0 or from 1, as 0/N is N/N."""
        found = re.fullmatch(r"(\d{1,6})/0*([1-9]\d{0,5})", str(text).strip())
        if not found or int(found[1]) > int(found[2]):
            raise SedmetaError(f"--shard takes I/N with I from 1 to N, such as 3/8, not {text}.")
        return cls(int(found[1]) or int(found[2]), int(found[2]))

    def of(self, inputs: Sequence[Input]) -> list[Input]:
        """This shard's share."""
        return list(inputs[self.number - 1 :: self.total])


class SharedTable:
    """Each shard keeps its events in a hidden folder, from which it writes the whole table anew.

    Args:
        path: The table.
        shard: This job's.
        inputs: The recordings of all shards.
        write: Writes an outcome to the table.
        overwrite: Replace this shard's earlier events, or a table that other shards did not write.
    """

    def __init__(
        self,
        path: Path,
        shard: Shard,
        inputs: Sequence[Input],
        write: Callable[[Outcome[Annotation]], None],
        overwrite: bool,
    ) -> None:
        self.path, self.shard, self.inputs, self.write = path, shard, inputs, write
        self.folder = path.with_name(f".{path.name}.shards")
        # Shards belong together only if they divide the same recordings in the same way.
        plan = json.dumps([shard.total, *(item.name for item in inputs)])
        self.plan = hashlib.sha256(plan.encode()).hexdigest()[:12]
        self.stamp = self.folder / "written"
        with self._locked():
            if not self._may_join():
                require_writable([path], [], overwrite)
            for part in self.folder.glob("*.json"):
                if not (path.exists() and part.name.startswith(self.plan)):
                    part.unlink()

    def _part(self, number: int) -> Path:
        return self.folder / f"{self.plan}.{number}.json"

    def _state(self) -> str:
        status = self.path.stat()
        return f"{self.plan} {status.st_size} {status.st_mtime_ns}"

    def _may_join(self) -> bool:
        """Whether the table is as other shards left it, without this one's events."""
        if self._part(self.shard.number).exists() or not self.stamp.exists():
            return False
        return self.path.exists() and self.stamp.read_text() == self._state()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / "lock"):
                yield
        except OSError as error:
            raise SedmetaError(f"Cannot write {self.path}: {error.strerror or error}.") from error

    def save(self, outcome: Outcome[Annotation]) -> None:
        """Keep this shard's events so far."""
        own = {"finished": [item.name for item in outcome.finished], "events": outcome.rows}
        text = json.dumps(own, default=datetime.isoformat)
        with self._locked():
            require(
                all(part.name.startswith(self.plan) for part in self.folder.glob("*.json")),
                f"Shards of other recordings, or of another N, are writing {self.path} too.",
            )
            write_text(self._part(self.shard.number), text)
            if not self.path.exists():  # parts without a table are those of one that was deleted
                self._join()

    def finish(self) -> None:
        """Write the table, with the events of every shard so far."""
        with self._locked():
            if not self._part(self.shard.number).exists():
                return
            done = set(self._join().finished)
        numbers = (n % self.shard.total + 1 for n, i in enumerate(self.inputs) if i not in done)
        lacking = some_of(sorted(set(numbers)), 10)
        log.info(
            f"{self.path} now holds {len(done)} of the {len(self.inputs)} recordings."
            + f" The others are in shards {lacking}." * bool(lacking)
        )

    def _join(self) -> Outcome[Annotation]:
        events: dict[str, list[Annotation]] = {}
        for part in map(read_json, self.folder.glob(f"{self.plan}.*.json")):
            events |= {name: [] for name in part["finished"]}
            for cells in part["events"]:
                event = dict(zip(Annotation._fields, cells, strict=True))
                time = event["clock_time"]
                event["clock_time"] = time and datetime.fromisoformat(time)
                events[event["file"]].append(Annotation(**event))
        finished = [item for item in self.inputs if item.name in events]
        joined = Outcome([event for item in finished for event in events[item.name]], finished)
        self.write(joined)
        write_text(self.stamp, self._state())
        return joined
