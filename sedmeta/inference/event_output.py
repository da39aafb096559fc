"""Where the events found in a batch of recordings go: a table, clips and pictures."""

import functools
import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from sedmeta.audio.clock import read_clock
from sedmeta.audio.decoding import inspect_audio
from sedmeta.core.errors import require
from sedmeta.inference.batch import Input, Outcome, require_writable, work_through
from sedmeta.inference.clips import Clips
from sedmeta.inference.shards import Shard, SharedTable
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
        inputs: The recordings. Those that this shard listens to are then in `own`.
        others: Further files that must not be overwritten.
        overwrite: Replace outputs that exist.
        labels: All that are looked for. If that is one, Task 5's format needs no column for it.
        format_was_chosen: By the user, who then means the table for that format's tool.
        shard: I/N, for one of N jobs that fill the table together.
        clips: A folder for the events' sound.
        plot: A folder for a picture of each recording; True for one named after `out`.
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
        shard: str | None = None,
        clips: str | Path | None = None,
        plot: str | Path | bool = False,
    ) -> None:
        self.kind, self.written, self.labels = kind, 0, labels
        self.out = None if out is None else Path(out).expanduser()
        self.apart = kind == "audacity" and len(inputs) > 1
        self.inspect = functools.cache(inspect_audio)
        share = Shard() if shard is None else Shard.parse(shard)
        self.own = share.of(inputs)
        gallery = f"{Path(out or 'events').with_suffix('')}_plots" if plot is True else plot
        self.pictures = {
            item: Path(gallery, f"{item.name}.png").expanduser() for item in self.own if gallery
        }
        require_writable(self.pictures.values(), [], overwrite)
        self.clips = Clips(Path(clips).expanduser(), inputs, self.own, overwrite) if clips else None
        self.shared: SharedTable | None = None
        if self.out is None:
            return
        suffix, tool, own_suffix = _CLASHES.get(kind, (None, "", ""))
        if self.out.suffix.lower() == suffix:
            remedy = f"{tool} does not open a {suffix} table. For that, end --out in {own_suffix}."
            require(not format_was_chosen, remedy)
            log.info(remedy)
        protected = [*others, *(item.path for item in inputs)]
        if self.apart:
            require(
                len(set(map(self._own_table, inputs))) == len(inputs),
                "Two recordings would share one file of Audacity labels. Use another --format.",
            )
            require_writable(map(self._own_table, self.own), protected, overwrite)
            return
        require_writable([self.out], protected, overwrite or shard is not None)
        if shard is not None:
            self.shared = SharedTable(self.out, share, inputs, self._write, overwrite)

    def _own_table(self, item: Input) -> Path:
        assert self.out is not None
        return self.out.with_stem(f"{self.out.stem}.{item.name.replace('/', '_')}")

    def collect(self, listen: Callable[[Input], Iterable[Annotation]]) -> Outcome[Annotation]:
        """Put out the events that `listen` finds in each recording, with their clock times."""
        try:
            outcome = work_through(
                self.own, lambda item: self._put_out(item, list(listen(item))), self.save
            )
            if self.shared and not self.own:  # there are more shards than recordings
                self.save(outcome)
        finally:
            if self.shared:
                self.shared.finish()
        log.info(f"Events found: {len(outcome.rows)}. Files read: {len(outcome.finished)}.")
        return outcome

    def _put_out(self, item: Input, events: list[Annotation]) -> list[Annotation]:
        clock = read_clock(item.path)
        if self.clips:
            self.clips.write(item, events, self.labels, clock)
        if self.pictures:
            from sedmeta.inference.pictures import draw_recording  # matplotlib is slow to import

            draw_recording(item, events, self.pictures[item])
        return [e._replace(clock_time=clock.at(e.onset)) for e in events] if clock else events

    def save(self, outcome: Outcome[Annotation]) -> None:
        """Write the events of all the recordings that are finished."""
        if self.shared:
            self.shared.save(outcome)
        elif self.out:
            self._write(outcome)

    def _write(self, outcome: Outcome[Annotation]) -> None:
        assert self.out is not None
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
