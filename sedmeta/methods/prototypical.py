"""ProtoNet, SimpleShot and Meta-Baseline."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta._utils.seeds import generator, run_seed
from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.frontend import FrontEnd
from sedmeta.core.batches import DataSummary, Episodes
from sedmeta.core.errors import require_at_least, require_fraction
from sedmeta.core.module_config import records_arguments
from sedmeta.heads.classifier import prototypes
from sedmeta.methods.embedding import EmbeddingMethod
from sedmeta.ops.precision import full_precision
from sedmeta.ops.ranks import own_share

_CLIPS_FOR_THE_CENTRE = 512


class ProtoNet(EmbeddingMethod):
    """Trains on episodes, by squared distance to each class's mean (Snell et al., 2017).

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: By default the paper's log-mel spectrogram.
        pooling: From the backbone's steps to one vector. By default their mean plus maximum.
        width: Of a linear layer that gives the embedding; None for no such layer.
        dropout: Before the head's batch norm.
        learning_rate: Adam's, which decays along a cosine.
    """

    @records_arguments
    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        pooling: nn.Module | None = None,
        width: int | None = 64,
        dropout: float = 0.3,
        learning_rate: float = 1e-3,
    ) -> None:
        super().__init__(backbone, frontend, pooling, width, dropout, learning_rate)


class _Pretrained(EmbeddingMethod):
    """Learns to tell all training classes apart, from the clips of the same episodes."""

    def size_to(self, summary: DataSummary) -> None:
        super().size_to(summary)
        self.linear = nn.Linear(self.embedding_width, len(summary.classes))

    def class_logits(self, embeddings: Tensor) -> Tensor:
        return self.linear(embeddings)

    def classification_losses(
        self, batch: Episodes, mixup: float = 0.0, smoothing: float = 0.0
    ) -> Tensor:
        inputs = self.all_inputs(batch)
        classes = batch.classes[:, torch.cat([batch.support_labels, batch.query_labels])]
        targets = F.one_hot(classes, self.linear.out_features).to(inputs.dtype)
        if mixup:  # within each task, so that it does not matter which rank has it
            rng, size = (
                generator("mixup", run_seed(), self.global_step),
                (batch.total_tasks, inputs.shape[1]),
            )
            drawn = rng.beta(mixup, mixup, size), rng.random(size).argsort()
            share, partners = (
                torch.from_numpy(x[own_share(batch.total_tasks)]).to(self.device) for x in drawn
            )
            task, share = (
                torch.arange(len(inputs), device=self.device)[:, None],
                share.to(inputs.dtype),
            )
            inputs = inputs.lerp(inputs[task, partners], share[..., None, None])
            targets = targets.lerp(targets[task, partners], share[..., None])
        embeddings = self.embed_inputs(inputs)
        with full_precision(self.device):
            logits = self.class_logits(embeddings)
        return F.cross_entropy(
            logits.mT, targets.mT, reduction="none", label_smoothing=smoothing
        ).mean(1)


class SimpleShot(_Pretrained):
    """A plain classifier, whose embeddings are centred and normalised (Wang et al., 2019).

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: By default the paper's log-mel spectrogram.
        pooling: From the backbone's steps to one vector. By default their mean plus maximum.
        width: Of a linear layer that gives the embedding; None for no such layer.
        dropout: Before the head's batch norm.
        learning_rate: Adam's, which decays along a cosine.
        weight_decay: Decoupled from the gradient.
        cosine_scale: Classify by this multiple of the cosine, and not by a linear layer.
        mixup: Blend clips by a share drawn from Beta(mixup, mixup); 0 for never.
        label_smoothing: The share of the target that is spread over all classes.
    """

    centre: Tensor

    @records_arguments
    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        pooling: nn.Module | None = None,
        width: int | None = 64,
        dropout: float = 0.3,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        cosine_scale: float | None = None,
        mixup: float = 0.0,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(backbone, frontend, pooling, width, dropout, learning_rate, weight_decay)
        require_at_least(0, cosine_scale=cosine_scale, mixup=mixup)
        require_fraction(label_smoothing=label_smoothing)
        self.cosine_scale, self.mixup, self.label_smoothing = cosine_scale, mixup, label_smoothing

    def size_to(self, summary: DataSummary) -> None:
        super().size_to(summary)
        self.register_buffer("centre", torch.zeros(self.embedding_width))

    def class_logits(self, embeddings: Tensor) -> Tensor:
        if not self.cosine_scale:
            return self.linear(embeddings)
        return self.cosine_scale * F.linear(
            F.normalize(embeddings, dim=-1), F.normalize(self.linear.weight, dim=-1)
        )

    def task_losses(self, batch: Episodes) -> Tensor:
        return self.classification_losses(batch, self.mixup, self.label_smoothing)

    def on_validation_epoch_start(self) -> None:
        if self.trainer.state.fn == "fit":
            sample = self.trainer.datamodule.training_sample()  # type: ignore[attr-defined]
            sample = sample[evenly_spaced(_CLIPS_FOR_THE_CENTRE, len(sample))]
            self.centre.copy_(self.embed_in_passes(sample).mean(0))

    def similarity(self, query: Tensor, support: Tensor, labels: Tensor, ways: int) -> Tensor:
        query, support = (F.normalize(side - self.centre, dim=-1) for side in (query, support))
        # Distances on the sphere are at most 2, too little for a softmax to tell apart.
        return (self.cosine_scale or 10) / 2 * super().similarity(query, support, labels, ways)


class MetaBaseline(_Pretrained):
    """A plain classifier first, then episodes with a scaled cosine (Chen et al., 2021).

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: By default the paper's log-mel spectrogram.
        pooling: From the backbone's steps to one vector. By default their mean plus maximum.
        width: Of a linear layer that gives the embedding; None for no such layer.
        dropout: Before the head's batch norm.
        learning_rate: Adam's, which decays along a cosine over both stages.
        pretraining: The share of the run that the first stage takes.
    """

    @records_arguments
    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        pooling: nn.Module | None = None,
        width: int | None = 64,
        dropout: float = 0.3,
        learning_rate: float = 1e-3,
        pretraining: float = 0.5,
    ) -> None:
        super().__init__(backbone, frontend, pooling, width, dropout, learning_rate)
        require_fraction(pretraining=pretraining)
        self.pretraining = pretraining
        self.scale = nn.Parameter(torch.tensor(10.0))

    def task_losses(self, batch: Episodes) -> Tensor:
        if self.global_step < self.pretraining * self.total_steps:
            return self.classification_losses(batch)
        return super().task_losses(batch)

    def similarity(self, query: Tensor, support: Tensor, labels: Tensor, ways: int) -> Tensor:
        return self.scale * F.cosine_similarity(
            query[:, :, None], prototypes(support, labels, ways)[:, None], dim=-1
        )
