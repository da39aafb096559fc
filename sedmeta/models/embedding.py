"""Models that classify by comparing embeddings."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.pooling import MeanMaxPooling
from sedmeta.core.batches import DataSummary
from sedmeta.core.errors import require_at_least, require_fraction
from sedmeta.heads.classifier import prototypes
from sedmeta.models.few_shot import FewShotModel, Scorer
from sedmeta.models.known_clips import in_small_passes
from sedmeta.ops.cpu.blocks import fusing_sequences
from sedmeta.ops.operations import SharedOperations
from sedmeta.ops.precision import full_precision, widened


class EmbeddingModel(FewShotModel):
    """Embeds each clip by itself, and classifies by `similarity`.

    Batch norm scores with its running statistics, so no query can affect another.

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: By default the MAML-GB paper's log-mel spectrogram.
        pooling: From the backbone's steps to one vector. By default their mean plus maximum.
        width: Of a linear layer that gives the embedding; None for no such layer.
        dropout: Before the head's batch norm.
    """

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        pooling: nn.Module | None = None,
        width: int | None = 64,
        dropout: float = 0.3,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        require_at_least(1, width=width)
        require_fraction(dropout=dropout)
        self.head = nn.Sequential(pooling or MeanMaxPooling(), nn.Dropout(dropout))
        self.width, self.embedding_width = width, 0

    def build_head(self, summary: DataSummary, width: int) -> None:
        """The layers that give the embedding. They serve any classes, so they are built once."""
        if not self.embedding_width:
            self.embedding_width = self.width or width
            self.head.append(nn.BatchNorm1d(width))
            if self.width:
                self.head.append(nn.Linear(width, self.width))

    def similarity(self, query: Tensor, support: Tensor, labels: Tensor, ways: int) -> Tensor:
        """Logits `(tasks, queries, ways)` from embeddings `(tasks, clips, width)`.

        `labels` `(clips,)` are the support clips'. By default, the negative squared distance to
        each class's mean.
        """
        return -(query[:, :, None] - prototypes(support, labels, ways)[:, None]).square().sum(-1)

    def forward(self, features: Tensor) -> Tensor:
        """Embeddings `(..., width)` of stored features `(..., bands, frames)`."""
        return self.embed_inputs(self.network_input(features))

    def embed_inputs(self, inputs: Tensor) -> Tensor:
        """As `forward`, for features that are already normalised."""
        with SharedOperations(), fusing_sequences(self.backbone, inputs):
            steps = widened(self.backbone(inputs.flatten(0, -3).clone()))
            with full_precision(steps.device):
                return self.head(steps).unflatten(0, inputs.shape[:-2])

    def embed_in_passes(self, features: Tensor) -> Tensor:
        """As `forward`, a few clips at a time and without gradients."""
        return in_small_passes(self, features, self.device)

    def adapt(self, support: Tensor, labels: Tensor, ways: int) -> Scorer:
        """Embed stored features `(tasks, clips, bands, frames)`, whose labels are `(clips,)`."""
        examples = self.embed_in_passes(support)

        @torch.no_grad()
        def score(query: Tensor, transductive: bool = False) -> Tensor:
            return self.similarity(self.embed_in_passes(query), examples, labels, ways)

        return score


class SimpleShotModel(EmbeddingModel):
    """Compares embeddings that are centred and normalised.

    Args:
        cosine_scale: Classify by this multiple of the cosine, and not by a linear layer.
    """

    centre: Tensor

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        *,
        cosine_scale: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        require_at_least(0, cosine_scale=cosine_scale)
        self.cosine_scale = cosine_scale

    def build_head(self, summary: DataSummary, width: int) -> None:
        """Add the centre, which is the training clips' mean embedding."""
        super().build_head(summary, width)
        self.register_buffer("centre", torch.zeros(self.embedding_width))

    def similarity(self, query: Tensor, support: Tensor, labels: Tensor, ways: int) -> Tensor:
        """Logits `(tasks, queries, ways)`, by distance between centred unit vectors."""
        query, support = (F.normalize(side - self.centre, dim=-1) for side in (query, support))
        # Distances on the sphere are at most 2, too little for a softmax to tell apart.
        return (self.cosine_scale or 10) / 2 * super().similarity(query, support, labels, ways)


class MetaBaselineModel(EmbeddingModel):
    """Compares embeddings by their cosine."""

    def __init__(
        self, backbone: nn.Module, frontend: FrontEnd | None = None, **kwargs: Any
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        self.scale = nn.Parameter(torch.tensor(10.0))

    def similarity(self, query: Tensor, support: Tensor, labels: Tensor, ways: int) -> Tensor:
        """Logits `(tasks, queries, ways)`: a learnt multiple of the cosine to each class's mean."""
        return self.scale * F.cosine_similarity(
            query[:, :, None], prototypes(support, labels, ways)[:, None], dim=-1
        )
