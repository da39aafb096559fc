"""Where the events found in a batch of recordings go."""

import functools
import logging
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from sedmeta.audio.decoding import inspect_audio
from sedmeta.core.errors import require
from sedmeta.inference.batch import Input, Outcome, require_writable
from sedmeta.tables.annotations import Annotation, TableFormat
from sedmeta.tables.writing import write_event_table

log = logging.getLogger(__name__)

# The suffix that brings a separator which a format's own tool does not take; the tool; its suffix.
_CLASHES = {"raven": (".csv", "Raven", ".txt"), "task5": (".tsv", "Task 5's scorer", ".csv")}


class EventOutput:
    """One table; or, as Audacity's labels cannot name a file, `OUT.RECORDING.txt` for each.

    Args:
        out: The table, if one is wanted.
        kind: Its format.
        inputs: The recordings.
        others: Further files that must not be overwritten.
        overwrite: Replace a table that exists.
        labels: All that are looked for. If that is one, Task 5's format needs no column for it.
        format_was_chosen: By the user, who then means the table for that format's tool.
    """

    def __init__(
        self,
        out: str | Path | None,
        kind: TableFormat,
        inputs: Sequence[Input],
        others: Iterable[Path],
        overwrite: bool,
        labels: Collection[str] = (),
        format_was_chosen: bool = True,
    ) -> None:
        self.kind, self.written = kind, 0
        self.out = None if out is None else Path(out).expanduser()
        self.apart = kind == "audacity" and len(inputs) > 1
        self.labels = labels
        self.inspect = functools.cache(inspect_audio)
        if self.out is None:
            return
        outputs = [self._own_table(item) for item in inputs] if self.apart else [self.out]
        require(
            len(set(outputs)) == len(outputs),
            "Two recordings would share one file of Audacity labels. Use another --format.",
        )
        require_writable(outputs, [*others, *(item.path for item in inputs)], overwrite)
        suffix, tool, own_suffix = _CLASHES.get(kind, (None, "", ""))
        if self.out.suffix.lower() == suffix:
            remedy = f"{tool} does not open a {suffix} table. For that, end --out in {own_suffix}."
            require(not format_was_chosen, remedy)
            log.info(remedy)

    def _own_table(self, item: Input) -> Path:
        assert self.out is not None
        return self.out.with_stem(f"{self.out.stem}.{item.name.replace('/', '_')}")

    def save(self, outcome: Outcome[Annotation]) -> None:
        """Write the events of all the recordings that are finished."""
        if self.out is None:
            return
        rows, finished = outcome.rows, outcome.finished
        if self.apart:
            by_file: dict[str, list[Annotation]] = {}
            for event in rows:
                by_file.setdefault(event.file, []).append(event)
            for item in finished[self.written :]:
                write_event_table(self._own_table(item), by_file.get(item.name, []), self.kind)
            self.written = len(finished)
            return
        if self.kind == "task5" and len(self.labels) == 1:
            rows = [event._replace(label="") for event in rows]
        elif self.kind == "task5" and not self.written:
            log.info("Labels go in a fourth column. Task 5's scorer takes one class, without it.")
        self.written = len(finished)
        files = {i.name: self.inspect(i.path) if self.kind == "raven" else None for i in finished}
        write_event_table(self.out, rows, self.kind, files)
