"""`sedmeta find`: more events like a few marked ones."""

import logging
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta.audio.decoding import inspect_audio
from sedmeta.audio.notices import gathering_notices
from sedmeta.core.errors import require, require_at_least, require_fraction
from sedmeta.inference.batch import Audio, Input, Outcome, gather_inputs, work_through
from sedmeta.inference.event_output import EventOutput
from sedmeta.inference.find.examples import searches
from sedmeta.inference.find.finder import Finder, overlaps
from sedmeta.inference.find.marks import read_marks
from sedmeta.tables.annotations import Annotation, TableFormat

log = logging.getLogger(__name__)


@reusing_freed_memory()
@gathering_notices()
def find(
    audio: Audio,
    examples: str | Path,
    out: str | Path | None = None,
    *,
    run: str | Path | None = None,
    pretrained: str | None = None,
    shots: int | None = None,
    threshold: float = 0.5,
    format: TableFormat | None = None,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> Outcome[Annotation]:
    """The events like those in the table `examples`, which are themselves left out.

    Args:
        audio: Files and folders to search.
        examples: An event table, or a folder with one for each marked recording. Rows labelled
            NEG or "false alarm" show what not to find.
        out: The table to write.
        run: A run whose backbone helps to judge each candidate.
        pretrained: A Hugging Face encoder's name or folder, to do the same.
        shots: Use only this many examples of each label, the first ones.
        threshold: The least confidence of an event.
        format: The table's; by default that of the examples.
        overwrite: Replace it if it exists.
        allow: Modules that may be imported for the run's model.
    """
    require_fraction(threshold=threshold)
    require_at_least(2, shots=shots)
    require(not (run and pretrained), "Give --run or --pretrained, not both.")
    inputs = gather_inputs(audio)
    paths = [item.path for item in inputs]
    table, sources = read_marks(Path(examples).expanduser(), paths)
    wanted = searches(table, paths, shots)
    output = EventOutput(
        out,
        format or table.format,
        inputs,
        [*sources, *map(Path, table.files)],
        overwrite,
        labels={search.label for search in wanted},
        format_was_chosen=format is not None,
    )
    encoder = None
    if run or pretrained:
        from sedmeta.inference.find.encoder import Encoder  # Lightning takes seconds to import

        encoder = Encoder.of_run(run, allow) if run else Encoder.pretrained(str(pretrained))
    finders = [Finder(search, encoder) for search in wanted]
    for finder in finders:
        label, count = finder.search.label or "events", len(finder.search.positives)
        band = f"{finder.analysis.low_hz:.0f} to {finder.analysis.high_hz:.0f} Hz"
        log.info(f"Looking for {label} from {count} examples, at {band}.")

    def work(item: Input) -> list[Annotation]:
        own = (finder for finder in finders if finder.search.only_in in (None, item.path))
        return sorted(event for finder in own for event in _new_events(finder, item, threshold))

    outcome = work_through(inputs, work, output.save)
    log.info(f"Events found: {len(outcome.rows)}. Files read: {len(outcome.finished)}.")
    return outcome


def _new_events(finder: Finder, item: Input, threshold: float) -> Iterator[Annotation]:
    search, low, high = finder.search, finder.analysis.low_hz, finder.analysis.high_hz
    seconds, rate, _ = inspect_audio(item.path)
    require(
        rate > low + high,
        f"{item.path} holds nothing above {rate / 2:.0f} Hz, "
        f"and the calls lie at {low:.0f} to {high:.0f} Hz.",
    )
    if rate / 2 < high:
        log.info(
            f"{item.name} holds nothing above {rate / 2:.0f} Hz, so calls in it may be missed."
        )
    found = np.array(finder.find(item.path, threshold)).reshape(-1, 3)
    onset, offset = found[:, :2].clip(0, seconds).T
    new = (offset > onset) & ~overlaps(
        onset, offset, item.path, search.positives + search.negatives
    )
    if search.exhaustive:
        new &= (onset + offset) / 2 > max(
            (e.offset for path, e in search.positives if path == item.path), default=0
        )
    for start, stop, confidence in (
        np.column_stack([onset, offset, found[:, 2]])[new].round(4).tolist()
    ):
        yield Annotation(
            item.name, start, stop, search.label, confidence, "POS", round(low, 1), round(high, 1)
        )
