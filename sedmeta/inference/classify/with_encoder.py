"""Classifying with a pretrained encoder, and no run."""

from collections.abc import Generator, Iterable, Iterator, Sequence

import torch
from torch import Tensor

from sedmeta.audio.decoding import Excerpt
from sedmeta.backbones.pretrained.families import Clap, require_clap
from sedmeta.backbones.pretrained.frozen import HuggingFaceEmbeddings
from sedmeta.backbones.pretrained.text import SoundNames
from sedmeta.core.errors import SedmetaError, require
from sedmeta.corpora.clips.records import Clip
from sedmeta.data.extraction import Heard, compute_features
from sedmeta.inference.classify.classes import Classes, in_words
from sedmeta.inference.classify.embedding_classifier import EmbeddingClassifier, Examples
from sedmeta.inference.classify.long_clips import all_heard, cover
from sedmeta.inference.loading import best_device

_WINDOW_SECONDS = 10.0


def score_with_encoder(
    model: str, classes: Classes, by_name: bool, excerpts: Iterable[Excerpt]
) -> Generator[Tensor | SedmetaError]:
    """Each excerpt's probabilities `(classes,)`, with the background's last; or its fault."""
    frontend, names = HuggingFaceEmbeddings(model, pooled=True), None
    if by_name:
        words = [in_words(label) for label in classes.examples]
        names = SoundNames(require_clap(frontend.family, "--labels"), words).similarity
    shown = [own for own in classes.examples.values() if own]
    classifier = EmbeddingClassifier(
        _examples(frontend, shown) if shown else None,
        names,
        _one_vector_each(frontend, classes.background) if classes.background else None,
        isinstance(frontend.family, Clap),
    )
    return (
        clip if isinstance(clip, SedmetaError) else _weights(clip) @ classifier(_windows(clip))
        for clip in _heard(frontend, excerpts)
    )


def _heard(
    frontend: HuggingFaceEmbeddings, excerpts: Iterable[Excerpt]
) -> Iterator[Heard | SedmetaError]:
    return compute_features(frontend, excerpts, _WINDOW_SECONDS, cover, best_device())


def _windows(clip: Heard) -> Tensor:
    """`(windows, width)`."""
    return torch.from_numpy(clip.features[..., 0]).double()


def _weights(clip: Heard) -> Tensor:
    return torch.from_numpy(clip.weights)


def _one_vector_each(frontend: HuggingFaceEmbeddings, clips: Sequence[Clip]) -> Tensor:
    """`(clips, width)`: the weighted mean of each one's windows."""
    heard = all_heard(_heard(frontend, (clip.excerpt for clip in clips)))
    vectors = torch.stack([_weights(own) @ _windows(own) for own in heard])
    for clip, is_finite in zip(clips, vectors.isfinite().all(1), strict=True):
        require(is_finite, f"The model's embedding of {clip.path} is NaN.")
    return vectors


def _examples(frontend: HuggingFaceEmbeddings, by_class: Sequence[Sequence[Clip]]) -> Examples:
    labels, places = [], []
    for label, clips in enumerate(by_class):
        sources: dict[str, int] = {}
        places += [sources.setdefault(clip.source, len(sources)) for clip in clips]
        labels += [label] * len(clips)
    vectors = _one_vector_each(frontend, [clip for clips in by_class for clip in clips])
    return Examples(vectors, torch.tensor(labels), torch.tensor(places))
