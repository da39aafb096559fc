"""`sedmeta classify`: new classes, from a folder of examples for each."""

import logging
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta._utils.parallel import in_groups
from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import Excerpt
from sedmeta.core.errors import SedmetaError, require
from sedmeta.corpora.clips.layouts import read_clip_corpus
from sedmeta.data.store import FeatureStore, compute_features
from sedmeta.inference.batch import (
    Audio,
    Input,
    Outcome,
    gather_inputs,
    require_writable,
    work_through,
)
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
    filename: str
    label: str
    confidence: float


@reusing_freed_memory()
def classify(
    run: str | Path,
    audio: Audio,
    support: str | Path,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> Outcome[Label]:
    """Each clip's likeliest class. No clip affects another's answer.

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
    assert model.summary is not None
    seconds, classes = model.summary.seconds, list(examples)
    if isinstance(model, MAML) and len(corpus.clips) > (limit := _MOST_CLIPS_IN_AN_INNER_LOOP):
        require(
            len(classes) <= limit,
            f"MAML adapts to {limit} classes at most. Use a ProtoNet or SimpleShot run.",
        )
        most = limit // len(classes)
        examples = {
            name: clips[evenly_spaced(most, len(clips))] for name, clips in examples.items()
        }
        log.info(f"Adapting to at most {most} evenly spaced examples of each class.")

    stored = FeatureStore(model.frontend, seconds, device=model.device).load(
        [c.excerpt for own in examples.values() for c in own]
    )
    labels = torch.arange(len(classes)).repeat_interleave(
        torch.tensor([len(own) for own in examples.values()])
    )
    clips = stored.take(np.arange(len(stored))[None], model.device)
    with _mixed_precision(model.device):
        score = model.adapt(clips, labels.to(model.device), len(classes))
    scored = _score_clips(score, _features_in_turns(model, inputs, seconds), clips[0, 0])

    def work(item: Input) -> list[Label]:
        if isinstance(logits := next(scored), SedmetaError):
            raise logits
        confidence, label = logits.softmax(0).max(0)
        require(confidence.isfinite(), f"The model's scores for {item.path} are NaN.")
        return [Label(item.name, classes[label], round(float(confidence), 6))]

    return work_through(
        inputs,
        work,
        lambda done: write_table(table, [Label._fields, *done.rows]) if table else None,
    )


def _mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(
        device.type, torch.bfloat16, has_fast_bfloat16(device.type), cache_enabled=False
    )


def _features_in_turns(
    model: FewShotMethod, inputs: list[Input], seconds: float
) -> Iterator[np.ndarray | SedmetaError]:
    """Decoding stops while the network runs, as their threads would get in each other's way."""
    for turn in in_groups((Excerpt(item.path) for item in inputs), _CLIPS_PER_TURN):
        yield from list(compute_features(model.frontend, turn, seconds, device=model.device))


def _score_clips(
    score: Scorer, clips: Iterator[np.ndarray | SedmetaError], like: torch.Tensor
) -> Iterator[torch.Tensor | SedmetaError]:
    """Each clip's logits `(ways,)`. Passes are padded to one size, as rounding depends on it."""
    size = max(1, _VALUES_PER_PASS[like.device.type] // like.numel())
    for group in in_groups(clips, size):
        features = np.zeros((size, *like.shape), np.float16)
        for row, clip in zip(features, group, strict=False):
            row[:] = 0 if isinstance(clip, SedmetaError) else clip
        with _mixed_precision(like.device):
            (logits,) = score(torch.from_numpy(features).to(like.device)[None]).cpu().double()
        for clip, own in zip(group, logits, strict=False):
            yield clip if isinstance(clip, SedmetaError) else own
