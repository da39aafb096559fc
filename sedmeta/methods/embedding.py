"""What the methods that classify by the nearest prototype share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.pooling import MeanMaxPooling
from sedmeta.core.batches import DataSummary, Episodes
from sedmeta.core.errors import require_at_least, require_fraction
from sedmeta.heads.classifier import prototypes
from sedmeta.methods.few_shot import FewShotMethod, Scorer
from sedmeta.ops.operations import SharedOperations
from sedmeta.ops.precision import differentiate, full_precision, widened
from sedmeta.ops.ranks import sum_over_ranks

_VALUES_PER_PASS = {"cpu": 400_000, "cuda": 5_000_000}


class EmbeddingMethod(FewShotMethod):
    """Batch norm scores with its running statistics, so no query can affect another."""

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None,
        pooling: nn.Module | None,
        width: int | None,
        dropout: float,
        learning_rate: float,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(frontend, learning_rate, weight_decay)
        require_at_least(1, width=width)
        require_fraction(dropout=dropout)
        self.parts = (backbone, pooling or MeanMaxPooling())
        self.width, self.dropout = width, dropout
        self.known: dict[int, Tensor] = {}

    def size_to(self, summary: DataSummary) -> None:
        super().size_to(summary)
        self.backbone, pooling = self.parts
        inputs = self.try_backbone(self.backbone).width
        self.head = nn.Sequential(pooling, nn.Dropout(self.dropout), nn.BatchNorm1d(inputs))
        if self.width:
            self.head.append(nn.Linear(inputs, self.width))
        self.embedding_width = self.width or inputs

    def similarity(self, query: Tensor, support: Tensor, labels: Tensor, ways: int) -> Tensor:
        """Logits `(tasks, queries, ways)` from embeddings `(tasks, clips, width)`."""
        return -(query[:, :, None] - prototypes(support, labels, ways)[:, None]).square().sum(-1)

    def all_inputs(self, batch: Episodes) -> Tensor:
        """`(tasks, support clips and queries, bands, frames)`."""
        return torch.cat([self.network_input(batch.support), self.network_input(batch.query)], 1)

    def task_losses(self, batch: Episodes) -> Tensor:
        """`(tasks,)`."""
        clips = self.embed_inputs(self.all_inputs(batch))
        support, query = clips.split([len(batch.support_labels), len(batch.query_labels)], 1)
        with full_precision(self.device):
            logits = self.similarity(query, support, batch.support_labels, batch.ways)
        labels = batch.query_labels.expand(len(logits), -1)
        return nn.functional.cross_entropy(logits.mT, labels, reduction="none").mean(1)

    def forward(self, features: Tensor) -> Tensor:
        """Embeddings `(..., width)` of stored features `(..., bands, frames)`."""
        return self.embed_inputs(self.network_input(features))

    def embed_inputs(self, inputs: Tensor) -> Tensor:
        with SharedOperations():
            steps = widened(self.backbone(inputs.flatten(0, -3)))
            with full_precision(steps.device):
                return self.head(steps).unflatten(0, inputs.shape[:-2])

    @torch.no_grad()
    def embed_in_passes(self, features: Tensor) -> Tensor:
        clips = features.flatten(0, -3)
        size = max(1, _VALUES_PER_PASS[self.device.type] // clips.shape[1:].numel())
        return torch.cat([self(part.to(self.device)) for part in clips.split(size)]).unflatten(
            0, features.shape[:-2]
        )

    def training_step(self, batch: Episodes) -> None:
        loss = self.task_losses(batch).sum() / batch.total_tasks
        gradient = torch.cat([part.flatten() for part in differentiate(loss, self.trainable)])
        self.take_step(self.trainable, sum_over_ranks(gradient))
        if self.report_is_due:
            self.report_training(sum_over_ranks(loss.detach()), {})

    def adapt(self, support: Tensor, labels: Tensor, ways: int) -> Scorer:
        examples = self.embed_in_passes(support)

        @torch.no_grad()
        def score(query: Tensor, transductive: bool = False) -> Tensor:
            return self.similarity(self.embed_in_passes(query), examples, labels, ways)

        return score

    def score_episodes(self, batch: Episodes) -> Sequence[Tensor]:
        support, query = (
            self._embed_once(batch.support, batch.support_ids),
            self._embed_once(batch.query, batch.query_ids),
        )
        return [self.similarity(query, support, batch.support_labels, batch.ways)] * 2

    def _embed_once(self, features: Tensor, ids: Tensor) -> Tensor:
        """Thousands of tasks share a few hundred clips. Negative ids are not met again."""
        numbers = ids.flatten().tolist()
        new = {number: place for place, number in enumerate(numbers) if number not in self.known}
        if new:
            embeddings = self.embed_in_passes(features.flatten(0, 1)[list(new.values())])
            self.known.update(zip(new, embeddings, strict=True))
        found = [self.known.pop(number) if number < 0 else self.known[number] for number in numbers]
        return torch.stack(found).unflatten(0, ids.shape)

    def on_validation_epoch_end(self) -> None:
        super().on_validation_epoch_end()
        self.known.clear()
