"""`sedmeta detect`: timed events in recordings of any length."""

import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta.audio.notices import gathering_notices
from sedmeta.checkpoints.reading import find_checkpoint, is_run
from sedmeta.config.arguments import Options, as_arguments
from sedmeta.core.errors import require_fraction
from sedmeta.core.thresholding import events_above
from sedmeta.inference.batch import Audio, Input, Outcome, gather_inputs
from sedmeta.inference.detect.kept_scores import KeptScores
from sedmeta.inference.detect.windows import score_recording
from sedmeta.inference.event_output import EventOutput
from sedmeta.inference.loading import load_for
from sedmeta.models.detection import DetectionModel
from sedmeta.postprocess.ensembles import mean_scores
from sedmeta.tables.events import Annotation, TableFormat
from sedmeta.tables.system_outputs import as_annotations


@reusing_freed_memory()
@gathering_notices()
def detect(
    run: str | Path | Sequence[str | Path],
    audio: Audio,
    out: str | Path | None = None,
    *,
    threshold: float | None = None,
    format: TableFormat = "task4",
    scores: str | Path | None = None,
    plot: str | Path | bool = False,
    clips: str | Path | None = None,
    shard: str | None = None,
    overwrite: bool = False,
    allow: Collection[str] = (),
    options: Options = (),
) -> Outcome[Annotation]:
    """The events in audio files and folders.

    Args:
        run: A detector's run folder or checkpoint; or several, for the mean of their scores.
        audio: Files and folders.
        out: The table to write.
        threshold: For all classes, in place of those tuned on validation.
        format: The table's.
        scores: A folder that keeps the frame scores, which later calls then reuse.
        plot: A folder for a picture of each recording; True for one named after `out`.
        clips: A folder for each event's sound, with a folder for each label.
        shard: `I/N`, for one of N jobs that share the recordings and fill `out` together.
        overwrite: Replace files that exist.
        allow: Modules that may be imported for the model.
        options: Changes to the decoding, such as `{"model.median_seconds": 0.2}`.
    """
    require_fraction(threshold=threshold or 0)
    runs, audio = ([own] if isinstance(own, str | Path) else list(own) for own in (run, audio))
    runs += [path for path in audio if is_run(path)]  # a command line cannot tell the two apart
    checkpoints, arguments = [find_checkpoint(own) for own in runs], as_arguments(options)
    inputs = gather_inputs([path for path in audio if not is_run(path)], without=clips)
    output = EventOutput(
        out, format, inputs, checkpoints, overwrite, shard=shard, clips=clips, plot=plot
    )
    model, *others = members = [_load(checkpoint, allow, arguments) for checkpoint in checkpoints]
    model.lead_ensemble(others)
    classes = output.labels = model.data_summary.classes
    thresholds = model.thresholds.tolist() if threshold is None else [threshold] * len(classes)
    kept = None
    if scores:
        made_by = _digest(checkpoints, arguments)
        kept = KeptScores(Path(scores).expanduser(), made_by, inputs, output.own, overwrite)

    def work(item: Input) -> list[Annotation]:
        smooth = kept.read(item) if kept else None
        if smooth is None:
            smooth = model.smooth(mean_scores([score_recording(m, item.path) for m in members]))
            if kept:
                kept.write(item, smooth, classes)
        events = events_above(smooth, thresholds)
        return as_annotations(events, [item.name], classes, confidences=True)

    return output.collect(work)


def _load(checkpoint: Path, allow: Collection[str], arguments: list[str]) -> DetectionModel:
    model = load_for(DetectionModel, checkpoint, allow)
    if arguments:
        from sedmeta.config.trained_options import change_model

        change_model(model, arguments)
    return model


def _digest(checkpoints: list[Path], arguments: list[str]) -> str:
    """Of all that the smoothed scores depend on, besides the audio."""
    digest = hashlib.sha256("".join(arguments).encode())
    for checkpoint in checkpoints:
        digest.update(checkpoint.read_bytes())
    return digest.hexdigest()
