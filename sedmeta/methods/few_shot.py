"""Evaluation on episodes, the same for every few-shot method."""

import functools
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from sedmeta._utils.files import atomic_write
from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.frontend import FrontEnd
from sedmeta.core.batches import Episodes
from sedmeta.core.errors import require
from sedmeta.interface import EpisodeSource
from sedmeta.methods.base import Method
from sedmeta.methods.plug_ins import augmented_episodes
from sedmeta.metrics.episodes import EpisodeAccuracy, EpisodeMacroPrecision, EpisodeMAP
from sedmeta.models.few_shot import FewShotModel
from sedmeta.models.known_clips import KnownClips
from sedmeta.ops.ranks import gather_rows

_METRICS = {"acc": EpisodeAccuracy, "map": EpisodeMAP, "macro_precision": EpisodeMacroPrecision}
_CLIPS_FOR_STATISTICS = 512
_PROTOCOLS = ("", "_transductive")


class _RawScores(NamedTuple):
    probabilities: Tensor  # (tasks, 2, queries, ways): each query alone, and transductive
    labels: Tensor  # (queries,)
    classes: np.ndarray  # (tasks, ways), names
    queries: Tensor  # (tasks, queries), positions in `files`
    files: list[str]


class FewShotMethod(FewShotModel, Method):
    """A method that learns new classes from a support set, in `adapt`."""

    monitor = "val/acc"
    default_optimizer = staticmethod(
        functools.partial(torch.optim.AdamW, weight_decay=0.0, fused=True)
    )

    def __init__(
        self, backbone: nn.Module, frontend: FrontEnd | None = None, **kwargs: Any
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        self.episode_metrics = _new_metrics()
        self.known = KnownClips()
        self._kept: list[list[Tensor]] = []

    def train(self, mode: bool = True) -> Self:
        """Lightning sets the mode before each evaluation, for which the weights may be new."""
        self.known.clear()
        return super().train(mode)

    def score_episodes(self, batch: Episodes) -> Sequence[Tensor]:
        """Logits `(tasks, queries, ways)`: with each query alone, and transductive."""
        score = self.adapt(batch.support, batch.support_labels, batch.ways)
        return [score(batch.query), score(batch.query, transductive=True)]

    def check_fast_paths(self, support: Tensor) -> None:
        """Try any fast path that is new here. Every rank calls this, with or without tasks."""

    def augment(self, augmentation: nn.Module, batch: Episodes) -> Episodes:
        """The training batch after the user's `augmentation`."""
        return augmented_episodes(augmentation, batch)

    @property
    def metric_names(self) -> list[str]:
        """The keys of a validation's `results`."""
        return [*self.episode_metrics, *(f"acc{protocol}_ci95" for protocol in _PROTOCOLS)]

    def training_sample(self) -> Tensor:
        """Stored features `(clips, bands, frames)` of enough training clips for statistics."""
        sample = self.data.training_sample()
        return sample[evenly_spaced(_CLIPS_FOR_STATISTICS, len(sample))]

    def labelled_sample(self) -> tuple[Tensor, Tensor]:
        """Stored features `(clips, bands, frames)` of training clips, and their classes."""
        return cast(EpisodeSource, self.data).labelled_sample()

    def follow_the_weights(self) -> None:
        """Update statistics that depend on them: before each validation, and when `fit` ends."""

    def after_optimizer_step(self) -> None:
        """A run may end without a validation."""
        if self.global_step == self.total_steps:
            self.follow_the_weights()

    def on_validation_epoch_start(self) -> None:
        """Only while training are the weights new."""
        if self.trainer.state.fn == "fit":
            self.follow_the_weights()

    def _probabilities(self, batch: Episodes) -> Tensor:
        """`(tasks, 2, queries, ways)`: each query alone, and transductive."""
        self.check_fast_paths(batch.support)
        if not len(batch.query):  # the last batch may leave a rank without tasks
            return batch.query.new_zeros(0, 2, len(batch.query_labels), batch.ways).double()
        return torch.stack([own.double().softmax(-1) for own in self.score_episodes(batch)], 1)

    def predict_step(self, batch: Episodes, batch_idx: int = 0) -> Tensor:
        """The class probabilities `(tasks, queries, ways)`, each query scored alone."""
        return self._probabilities(batch)[:, 0]

    def validation_step(self, batch: Episodes, batch_idx: int = 0) -> Tensor:
        """Add the batch to the metrics, and return what `predict_step` does."""
        probabilities = self._probabilities(batch)
        _update(self.episode_metrics, probabilities, batch.query_labels)
        if self.keeps_raw_scores and self.trainer.testing:
            parts = probabilities, batch.classes, batch.query_ids
            self._kept.append([gather_rows(part, batch.total_tasks).cpu() for part in parts])
            self._labels = batch.query_labels.cpu()
        return probabilities[:, 0]

    def test_step(self, batch: Episodes, batch_idx: int = 0) -> Tensor:
        """As `validation_step`."""
        return self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        """Report the metrics."""
        self.report_evaluation(_computed(self.episode_metrics))

    def on_test_epoch_end(self) -> None:
        """Report the metrics."""
        self.on_validation_epoch_end()
        if self.keeps_raw_scores:
            data = cast(EpisodeSource, self.data)
            probabilities, classes, queries = map(torch.cat, zip(*self._kept, strict=True))
            names, files = np.array(data.class_names("test")), map(str, data.clip_paths("test"))
            self.raw_scores = _RawScores(
                probabilities, self._labels, names[classes.numpy()], queries, list(files)
            )
            self._kept = []

    def score_ensemble(self, others: Sequence[Self]) -> None:
        """Make `results` those of the mean probabilities of this model and the others."""
        own, members = self.raw_scores, [model.raw_scores for model in (self, *others)]
        require(
            all(m.files == own.files and torch.equal(m.queries, own.queries) for m in members),
            "The runs trained on different classes, so they are not tested on the same ones. Name "
            "classes that none has met with --data.test_classes.",
        )
        mean = torch.stack([member.probabilities for member in members]).mean(0)
        self.raw_scores, metrics = (
            own._replace(probabilities=mean),
            _new_metrics(sync_on_compute=False),
        )
        _update(metrics, mean, own.labels)
        self.results = {name: float(value) for name, value in _computed(metrics).items()}

    def write_test_outputs(self, folder: Path) -> None:
        """`scores.npz`, if the raw scores were kept."""
        if not self.keeps_raw_scores:
            return
        probabilities, labels, classes, queries, files = self.raw_scores
        content = io.BytesIO()
        np.savez_compressed(
            content,
            probabilities=probabilities[:, 0].float().numpy(),
            labels=labels.numpy(),
            classes=classes,
            queries=queries.numpy(),
            files=np.array(files),
        )
        with atomic_write(folder / "scores.npz") as file:
            file.write(content.getbuffer())


def _new_metrics(**options: Any) -> nn.ModuleDict:
    return nn.ModuleDict(
        {
            name + protocol: metric(**options)
            for protocol in _PROTOCOLS
            for name, metric in _METRICS.items()
        }
    )


def _update(metrics: Any, probabilities: Tensor, labels: Tensor) -> None:
    for name, metric in metrics.items():
        metric.update(probabilities[:, int(name.endswith(_PROTOCOLS[1]))], labels)


def _computed(metrics: Any) -> dict[str, Tensor]:
    results = {}
    for name, metric in metrics.items():
        if isinstance(metric, EpisodeAccuracy):
            results[name], results[f"{name}_ci95"] = metric.compute()
        else:
            results[name] = metric.compute()
        metric.reset()
    return results
