"""`sedmeta classify`: new classes, from a few examples of each or from their names."""

from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta.audio.decoding import Excerpt
from sedmeta.audio.notices import gathering_notices
from sedmeta.checkpoints.reading import is_run
from sedmeta.core.errors import SedmetaError, require, require_at_least, require_fraction
from sedmeta.inference.batch import (
    Audio,
    Input,
    Outcome,
    gather_inputs,
    require_writable,
    work_through,
)
from sedmeta.inference.classify.classes import NONE_OF_THESE, gather_classes
from sedmeta.inference.classify.with_encoder import score_with_encoder
from sedmeta.inference.classify.with_run import score_with_run
from sedmeta.tables.writing import write_table


class Label(NamedTuple):
    """One of a clip's likeliest classes, and its probability."""

    filename: str
    label: str
    confidence: float


@reusing_freed_memory()
@gathering_notices()
def classify(
    run: str | Path | None = None,
    audio: Audio = (),
    support: str | Path | None = None,
    out: str | Path | None = None,
    *,
    pretrained: str | Path | None = None,
    labels: Sequence[str] | None = None,
    background: Audio | None = None,
    threshold: float = 0.0,
    top: int = 1,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> Outcome[Label]:
    """Each clip's likeliest class, from all of its length. No clip affects another's answer.

    Args:
        run: A few-shot run folder or checkpoint.
        audio: Files and folders.
        support: A folder of examples for each class.
        out: The table to write.
        pretrained: In place of a run, a Hugging Face encoder, by its name or folder.
        labels: Classes in words, for a model that knows text. With `support`, its folders' names
            are then read as words too, even if this list is empty.
        background: Files and folders with examples of "none of these".
        threshold: A clip whose best class has less confidence than this is "none of these".
        top: The number of rows for each clip, from its likeliest class down.
        overwrite: Replace the table if it exists.
        allow: Modules that may be imported for the run's model.
    """
    require_fraction(threshold=threshold)
    require_at_least(1, top=top)
    require((run is None) != (pretrained is None), "Give either a run or --pretrained NAME.")
    require(pretrained or labels is None, "--labels needs --pretrained: a run knows no words.")
    require(run or not allow, "--allow is for a run's model, and not for --pretrained.")
    require(not (pretrained and is_run(pretrained)), f"{pretrained} is a run: drop --pretrained.")
    require(
        support is not None or labels,
        "Give the classes, with --support DIR" + (" or --labels WORDS." if pretrained else "."),
    )
    require(audio, "Name the audio to classify" + ", before --labels" * bool(labels) + ".")
    inputs, table = gather_inputs(audio), Path(out).expanduser() if out else None
    words = [labels] if isinstance(labels, str) else labels or ()
    classes = gather_classes(support, words, background)
    examples = classes.with_background
    require_writable(
        [table] if table else [],
        [item.path for item in inputs] + [clip.path for own in examples.values() for clip in own],
        overwrite,
    )
    names, excerpts = list(examples), (Excerpt(item.path) for item in inputs)
    if run is None:
        scored = score_with_encoder(str(pretrained), classes, labels is not None, excerpts)
    else:
        scored = score_with_run(run, allow, examples, excerpts)

    def work(item: Input) -> list[Label]:
        if isinstance(probabilities := next(scored), SedmetaError):
            raise probabilities
        require(probabilities.isfinite().all(), f"The model's scores for {item.path} are NaN.")
        ranked = _likeliest(probabilities, names, threshold, top)
        return [Label(item.name, name, round(confidence, 6)) for name, confidence in ranked]

    with closing(scored):  # or an interruption would wait for the clips that are queued
        return work_through(
            inputs,
            work,
            lambda done: write_table(table, [Label._fields, *done.rows]) if table else None,
        )


def _likeliest(
    probabilities: Tensor, names: Sequence[str], threshold: float, top: int
) -> list[tuple[str, float]]:
    """Below the `threshold`, "none of these" leads, with the chance that the best is wrong."""
    order = probabilities.argsort(descending=True, stable=True)[:top].tolist()
    ranked = [(names[index], float(probabilities[index])) for index in order]
    best, confidence = ranked[0]
    if confidence < threshold and best != NONE_OF_THESE:
        ranked = [(NONE_OF_THESE, 1 - confidence), *(r for r in ranked if r[0] != NONE_OF_THESE)]
    return ranked[:top]
