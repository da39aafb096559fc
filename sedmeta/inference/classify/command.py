"""`sedmeta classify`: new classes, from a folder of examples for each."""

import logging
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta._utils.parallel import in_groups
from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import UNUSABLE_FILES, Excerpt
from sedmeta.audio.notices import gathering_notices
from sedmeta.core.errors import SedmetaError, refuse_problems, require
from sedmeta.corpora.clips.layouts import read_clip_corpus
from sedmeta.corpora.clips.splits import ByClass
from sedmeta.data.extraction import Heard, compute_features
from sedmeta.inference.batch import (
    Audio,
    Input,
    Outcome,
    gather_inputs,
    require_writable,
    work_through,
)
from sedmeta.inference.classify.long_clips import cover, draw_windows
from sedmeta.inference.loading import load_for
from sedmeta.methods import MAML
from sedmeta.methods.few_shot import FewShotMethod, Scorer
from sedmeta.ops.precision import has_fast_bfloat16
from sedmeta.tables.events import MAX_CLASSES
from sedmeta.tables.writing import write_table

log = logging.getLogger(__name__)

_MOST_CLIPS_IN_AN_INNER_LOOP = 500  # they pass through the network together
_CLIPS_PER_TURN = 256
_VALUES_PER_PASS = {"cpu": 330_000, "cuda": 2_600_000}


class Label(NamedTuple):
    """A clip's likeliest class, and its probability."""

    filename: str
    label: str
    confidence: float


@reusing_freed_memory()
@gathering_notices()
def classify(
    run: str | Path,
    audio: Audio,
    support: str | Path,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> Outcome[Label]:
    """Each clip's likeliest class, from all of its length. No clip affects another's answer.

    Args:
        run: A few-shot run folder or checkpoint.
        audio: Files and folders.
        support: A folder of examples for each class.
        out: The table to write.
        overwrite: Replace it if it exists.
        allow: Modules that may be imported for the model.
    """
    inputs, corpus = gather_inputs(audio), read_clip_corpus(Path(support).expanduser(), "folders")
    examples, table = corpus.by_class(), Path(out).expanduser() if out else None
    require(
        2 <= len(examples) <= MAX_CLASSES,
        f"{support} has {len(examples)} classes, and needs 2 to {MAX_CLASSES}.",
    )
    require_writable(
        [table] if table else [],
        [item.path for item in inputs] + [clip.path for clip in corpus.clips],
        overwrite,
    )
    for note in corpus.notes:
        log.info(note)
    model = load_for(FewShotMethod, run, allow)
    classes = list(examples)
    clips, labels = _support_windows(model, examples)
    with _mixed_precision(model.device):
        score = model.adapt(clips[None], labels, len(classes))
    scored = _score_clips(score, _heard(model, (Excerpt(item.path) for item in inputs)), clips[0])

    def work(item: Input) -> list[Label]:
        if isinstance(probabilities := next(scored), SedmetaError):
            raise probabilities
        confidence, label = probabilities.max(0)
        require(confidence.isfinite(), f"The model's scores for {item.path} are NaN.")
        return [Label(item.name, classes[label], round(float(confidence), 6))]

    return work_through(
        inputs,
        work,
        lambda done: write_table(table, [Label._fields, *done.rows]) if table else None,
    )


def _support_windows(model: FewShotMethod, examples: ByClass) -> tuple[torch.Tensor, torch.Tensor]:
    """Features `(windows, bands, frames)` to adapt to, and their labels `(windows,)`."""
    most = _MOST_CLIPS_IN_AN_INNER_LOOP // len(examples) if isinstance(model, MAML) else None
    require(
        most != 0,
        f"MAML adapts to {_MOST_CLIPS_IN_AN_INNER_LOOP} classes at most. "
        "Use a ProtoNet or SimpleShot run.",
    )
    if most and sum(map(len, examples.values())) > _MOST_CLIPS_IN_AN_INNER_LOOP:
        examples = {name: own[evenly_spaced(most, len(own))] for name, own in examples.items()}
        log.info(f"Adapting to at most {most} evenly spaced examples of each class.")
    results = list(_heard(model, (clip.excerpt for own in examples.values() for clip in own)))
    refuse_problems([str(r) for r in results if isinstance(r, SedmetaError)], UNUSABLE_FILES)
    heard = (result for result in results if isinstance(result, Heard))
    drawn = [draw_windows(list(islice(heard, len(own))), most) for own in examples.values()]
    labels = np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
    return (
        torch.from_numpy(np.concatenate(drawn)).to(model.device),
        torch.from_numpy(labels).to(model.device),
    )


def _mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(
        device.type, torch.bfloat16, has_fast_bfloat16(device.type), cache_enabled=False
    )


def _heard(model: FewShotMethod, excerpts: Iterable[Excerpt]) -> Iterator[Heard | SedmetaError]:
    """Decoding stops while the network runs, as their threads would get in each other's way."""
    assert model.summary is not None
    seconds = model.summary.seconds
    for turn in in_groups(excerpts, _CLIPS_PER_TURN):
        yield from list(compute_features(model.frontend, turn, seconds, cover, model.device))


def _score_clips(
    score: Scorer, clips: Iterator[Heard | SedmetaError], like: torch.Tensor
) -> Iterator[torch.Tensor | SedmetaError]:
    """Each clip's probabilities `(ways,)`: the weighted mean of its windows'."""
    for turn in in_groups(clips, _CLIPS_PER_TURN):
        windows = (window for clip in turn if isinstance(clip, Heard) for window in clip.features)
        scored = _score_windows(score, windows, like)
        for clip in turn:
            if isinstance(clip, SedmetaError):
                yield clip
            else:
                own = torch.stack(list(islice(scored, len(clip.weights))))
                yield torch.from_numpy(clip.weights) @ own


def _score_windows(
    score: Scorer, windows: Iterator[np.ndarray], like: torch.Tensor
) -> Iterator[torch.Tensor]:
    """Passes are padded to one size, as rounding depends on it."""
    size = max(1, _VALUES_PER_PASS[like.device.type] // like.numel())
    for group in in_groups(windows, size):
        features = np.zeros((size, *like.shape), np.float16)
        features[: len(group)] = group
        with _mixed_precision(like.device):
            (logits,) = score(torch.from_numpy(features).to(like.device)[None]).cpu().double()
        yield from logits[: len(group)].softmax(1)
