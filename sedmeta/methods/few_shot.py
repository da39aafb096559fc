"""Evaluation on episodes, the same for every few-shot method."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd, LogMel
from sedmeta.core.batches import Episodes
from sedmeta.core.errors import require_at_least
from sedmeta.methods.base import Method
from sedmeta.metrics.episodes import EpisodeAccuracy, EpisodeMacroPrecision, EpisodeMAP


class Scorer(Protocol):
    def __call__(self, query: Tensor, transductive: bool = False) -> Tensor:
        """Logits `(tasks, queries, ways)` of stored features `(tasks, queries, bands, frames)`."""


class FewShotMethod(Method):
    task = "few-shot classification"
    monitor = "val/acc"

    def __init__(
        self, frontend: FrontEnd | None, learning_rate: float, weight_decay: float = 0.0
    ) -> None:
        super().__init__(frontend or LogMel())
        require_at_least(0, learning_rate=learning_rate, weight_decay=weight_decay)
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        metrics: dict[str, Callable[[], nn.Module]] = {
            "acc": EpisodeAccuracy,
            "map": EpisodeMAP,
            "macro_precision": EpisodeMacroPrecision,
        }
        self.alone = nn.ModuleDict({name: metric() for name, metric in metrics.items()})
        self.transductive = nn.ModuleDict({name: metric() for name, metric in metrics.items()})

    def adapt(self, support: Tensor, labels: Tensor, ways: int) -> Scorer:
        """Learn from stored features `(tasks, clips, bands, frames)` with labels `(clips,)`."""
        raise NotImplementedError

    def score_episodes(self, batch: Episodes) -> Sequence[Tensor]:
        """Logits `(tasks, queries, ways)`: with each query alone, and transductive."""
        raise NotImplementedError

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.AdamW(
            self.trainable, self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

    def learning_rate_at(self, step: int) -> float:
        return self.learning_rate * (1 + math.cos(math.pi * step / self.total_steps)) / 2

    def validation_step(self, batch: Episodes) -> Tensor:
        """Returns the class probabilities `(tasks, queries, ways)`, each query scored alone."""

        if len(batch.query):
            scores = [logits.double().softmax(-1) for logits in self.score_episodes(batch)]
        else:  # the last batch may leave a rank without tasks
            scores = [batch.query.new_zeros(0, len(batch.query_labels), batch.ways)] * 2
        metric: Any
        for metrics, probabilities in zip((self.alone, self.transductive), scores, strict=True):
            for metric in metrics.values():
                metric.update(probabilities, batch.query_labels)
        return scores[0]

    def test_step(self, batch: Episodes) -> Tensor:
        return self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        results = {}
        metric: Any
        for suffix, metrics in {"": self.alone, "_transductive": self.transductive}.items():
            for name, metric in metrics.items():
                value = metric.compute()
                if name == "acc":
                    results[f"acc{suffix}"], results[f"acc{suffix}_ci95"] = value
                else:
                    results[name + suffix] = value
                metric.reset()
        self.report_evaluation(results)

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()
