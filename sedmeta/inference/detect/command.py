"""`sedmeta detect`: timed events in recordings of any length."""

import hashlib
import logging
from collections.abc import Collection
from pathlib import Path

import numpy as np

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta._utils.files import write_text
from sedmeta.core.errors import require, require_fraction
from sedmeta.core.events import FrameScores
from sedmeta.core.thresholding import events_above
from sedmeta.inference.batch import (
    Audio,
    Input,
    Outcome,
    gather_inputs,
    require_writable,
    work_through,
)
from sedmeta.inference.detect.windows import score_recording
from sedmeta.inference.event_output import EventOutput
from sedmeta.inference.loading import load_for
from sedmeta.methods.detection import DetectionMethod
from sedmeta.runs.checkpoint import find_checkpoint
from sedmeta.tables.events import Annotation, TableFormat
from sedmeta.tables.names import clip_id
from sedmeta.tables.system_outputs import as_annotations, read_score_table, write_frame_scores

log = logging.getLogger(__name__)


@reusing_freed_memory()
def detect(
    run: str | Path,
    audio: Audio,
    out: str | Path | None = None,
    *,
    threshold: float | None = None,
    format: TableFormat = "task4",
    scores: str | Path | None = None,
    plot: str | Path | bool = False,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> Outcome[Annotation]:
    """The events in audio files and folders.

    Args:
        run: A detector's run folder or checkpoint.
        audio: Files and folders.
        out: The table to write.
        threshold: For all classes, in place of those tuned on validation.
        format: The table's.
        scores: A folder that keeps the frame scores, which later calls then reuse.
        plot: A folder for a picture of each recording; True for one named after `out`.
        overwrite: Replace files that exist.
        allow: Modules that may be imported for the model.
    """
    require_fraction(threshold=threshold or 0)
    inputs, checkpoint = gather_inputs(audio), find_checkpoint(run)
    output = EventOutput(out, format, inputs, [checkpoint], overwrite)
    gallery = Path(
        f"{Path(out or 'events').with_suffix('')}_plots" if isinstance(plot, bool) else plot
    ).expanduser()
    pictures = {item: Path(gallery, f"{item.name}.png") for item in inputs} if plot else {}
    require_writable(pictures.values(), [], overwrite)
    model = load_for(DetectionMethod, checkpoint, allow)
    assert model.summary is not None
    classes = model.summary.classes
    thresholds = model.thresholds.tolist() if threshold is None else [threshold] * len(classes)
    kept = KeptScores(Path(scores).expanduser(), checkpoint, inputs, overwrite) if scores else None

    def work(item: Input) -> list[Annotation]:
        smooth = kept.read(item) if kept else None
        if smooth is None:
            smooth = model.smooth(score_recording(model, item.path))
            if kept:
                kept.write(item, smooth, classes)
        events = events_above(smooth, thresholds)
        if plot:
            from sedmeta.inference.pictures import draw_recording

            draw_recording(item, events, classes, pictures[item])
        return as_annotations(events, [item.name], classes, confidences=True)

    outcome = work_through(inputs, work, output.save)
    log.info(f"Events found: {len(outcome.rows)}. Files read: {len(outcome.finished)}.")
    return outcome


class KeptScores:
    """A table for each recording, and beside it a stamp of the model and file that it is from."""

    def __init__(
        self, folder: Path, checkpoint: Path, inputs: list[Input], overwrite: bool
    ) -> None:
        self.folder, self.model = folder, hashlib.sha256(checkpoint.read_bytes()).hexdigest()
        tables = {self._table(item): item for item in inputs}
        require(
            len(tables) == len(inputs),
            "Two recordings differ only in their suffix, so their scores would share a file.",
        )
        stale = [table for table, item in tables.items() if not self._is_current(item)]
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
        if not self._is_current(item):
            return None
        _, table = read_score_table(self._table(item))
        return FrameScores(
            table[:, 2:].astype(np.float32), table[:, 0], table[:, 1], np.array([len(table)])
        )

    def write(self, item: Input, scores: FrameScores, classes: list[str]) -> None:
        write_frame_scores(self.folder, scores, [item.name], classes)
        write_text(*self._stamp(item))
