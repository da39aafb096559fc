"""Classifying with a few-shot run, which adapts to the examples."""

import logging
from collections.abc import Collection, Generator, Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from sedmeta._utils.parallel import in_groups
from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import Excerpt
from sedmeta.core.errors import SedmetaError, require
from sedmeta.corpora.clips.splits import ByClass
from sedmeta.data.extraction import Heard, compute_features
from sedmeta.inference.classify.long_clips import all_heard, cover, draw_windows
from sedmeta.inference.loading import load_for
from sedmeta.models.few_shot import FewShotModel, Scorer
from sedmeta.models.maml import MAMLModel
from sedmeta.ops.precision import has_fast_bfloat16

log = logging.getLogger(__name__)

_MOST_CLIPS_IN_AN_INNER_LOOP = 500  # they pass through the network together
_CLIPS_PER_TURN = 256
_VALUES_PER_PASS = {"cpu": 330_000, "cuda": 2_600_000}


def score_with_run(
    run: str | Path, allow: Collection[str], examples: ByClass, excerpts: Iterable[Excerpt]
) -> Generator[torch.Tensor | SedmetaError]:
    """Each excerpt's probabilities `(classes,)`, or its fault."""
    model = load_for(FewShotModel, run, allow)
    clips, labels = _support_windows(model, examples)
    with _mixed_precision(model.device):
        score = model.adapt(clips[None], labels, len(examples))
    return _score_clips(score, _heard(model, excerpts), clips[0])


def _support_windows(model: FewShotModel, examples: ByClass) -> tuple[torch.Tensor, torch.Tensor]:
    """Features `(windows, bands, frames)` to adapt to, and their labels `(windows,)`."""
    most = _MOST_CLIPS_IN_AN_INNER_LOOP // len(examples) if isinstance(model, MAMLModel) else None
    require(
        most != 0,
        f"MAML adapts to {_MOST_CLIPS_IN_AN_INNER_LOOP} classes at most. "
        "Use a ProtoNet or SimpleShot run.",
    )
    if most and sum(map(len, examples.values())) > _MOST_CLIPS_IN_AN_INNER_LOOP:
        examples = {name: own[evenly_spaced(most, len(own))] for name, own in examples.items()}
        log.info(f"Adapting to at most {most} evenly spaced examples of each class.")
    heard = all_heard(_heard(model, (clip.excerpt for own in examples.values() for clip in own)))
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


def _heard(model: FewShotModel, excerpts: Iterable[Excerpt]) -> Iterator[Heard | SedmetaError]:
    """Decoding stops while the network runs, as their threads would get in each other's way."""
    assert model.summary is not None
    seconds = model.summary.seconds
    for turn in in_groups(excerpts, _CLIPS_PER_TURN):
        yield from list(compute_features(model.frontend, turn, seconds, cover, model.device))


def _score_clips(
    score: Scorer, clips: Iterator[Heard | SedmetaError], like: torch.Tensor
) -> Generator[torch.Tensor | SedmetaError]:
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
