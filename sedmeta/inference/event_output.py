"""Where the events found in a batch of recordings go."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from sedmeta.audio.decoding import inspect_audio
from sedmeta.inference.batch import Input, Outcome, require_writable
from sedmeta.tables.events import Annotation, TableFormat
from sedmeta.tables.writing import write_event_table


class EventOutput:
    """One table; or, as Audacity's labels cannot name a file, `OUT.RECORDING.txt` for each."""

    def __init__(
        self,
        out: str | Path | None,
        kind: TableFormat,
        inputs: Sequence[Input],
        others: Iterable[Path],
        overwrite: bool,
    ) -> None:
        self.kind, self.written = kind, 0
        self.out = None if out is None else Path(out).expanduser()
        self.apart = kind == "audacity" and len(inputs) > 1
        self.inspect = functools.cache(inspect_audio)
        if self.out:
            outputs = [self._own_table(item) for item in inputs] if self.apart else [self.out]
            require_writable(outputs, [*others, *(item.path for item in inputs)], overwrite)

    def _own_table(self, item: Input) -> Path:
        assert self.out is not None
        return self.out.with_stem(f"{self.out.stem}.{item.name.replace('/', '_')}")

    def save(self, outcome: Outcome[Annotation]) -> None:
        if self.out is None:
            return
        if self.apart:
            by_file: dict[str, list[Annotation]] = {}
            for event in outcome.rows:
                by_file.setdefault(event.file, []).append(event)
            for item in outcome.finished[self.written :]:
                write_event_table(self._own_table(item), by_file.get(item.name, []), self.kind)
            self.written = len(outcome.finished)
        elif self.kind == "raven":
            write_event_table(
                self.out,
                outcome.rows,
                "raven",
                {i.name: self.inspect(i.path) for i in outcome.finished},
            )
        else:
            write_event_table(
                self.out, outcome.rows, self.kind, dict.fromkeys(i.name for i in outcome.finished)
            )
