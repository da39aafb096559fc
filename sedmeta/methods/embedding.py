"""What the methods that compare embeddings share."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta.algorithms.losses import class_errors
from sedmeta.core.batches import Episodes
from sedmeta.methods.few_shot import FewShotMethod
from sedmeta.models.embedding import EmbeddingModel
from sedmeta.ops.precision import full_precision


class EmbeddingMethod(EmbeddingModel, FewShotMethod):
    """Trains an `EmbeddingModel` on episodes."""

    def all_inputs(self, batch: Episodes) -> Tensor:
        """`(tasks, support clips and queries, bands, frames)`."""
        return torch.cat([self.network_input(batch.support), self.network_input(batch.query)], 1)

    def losses(self, batch: Episodes) -> dict[str, Tensor]:
        """Each task's mean loss over its queries."""
        clips = self.embed_inputs(self.all_inputs(batch))
        support, query = clips.split([len(batch.support_labels), len(batch.query_labels)], 1)
        with full_precision(self.device):
            logits = self.similarity(query, support, batch.support_labels, batch.ways)
        targets = F.one_hot(batch.query_labels, batch.ways).to(logits.dtype)
        return {"query": class_errors(logits, targets, self.supervised_loss).mean(1)}

    def score_episodes(self, batch: Episodes) -> Sequence[Tensor]:
        """Logits `(tasks, queries, ways)`, twice: here the two protocols are the same."""
        support, query = (
            self.known.vectors(self, batch.support, batch.support_ids),
            self.known.vectors(self, batch.query, batch.query_ids),
        )
        return [self.similarity(query, support, batch.support_labels, batch.ways)] * 2
