"""ProtoNet, SimpleShot and Meta-Baseline."""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta._utils.seeds import generator, run_seed
from sedmeta.algorithms.losses import class_errors
from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.contract import evaluating
from sedmeta.core.batches import DataSummary, Episodes
from sedmeta.core.errors import require, require_at_least, require_fraction
from sedmeta.heads.classifier import prototypes
from sedmeta.methods.embedding import EmbeddingMethod
from sedmeta.ops.precision import full_precision
from sedmeta.ops.ranks import own_share


class ProtoNet(EmbeddingMethod):
    """Trains on episodes, by squared distance to each class's mean (Snell et al., 2017)."""


class _Pretrained(EmbeddingMethod):
    """Learns to tell all training classes apart, from the clips of the same episodes."""

    def build_head(self, summary: DataSummary, width: int) -> None:
        """Add an output for each training class."""
        super().build_head(summary, width)
        self.linear = nn.Linear(self.embedding_width, len(summary.classes))

    def class_logits(self, embeddings: Tensor) -> Tensor:
        """`(..., classes)`, from `(..., width)`."""
        return self.linear(embeddings)

    def classification_losses(
        self, batch: Episodes, mixup: float = 0.0, smoothing: float = 0.0
    ) -> dict[str, Tensor]:
        """Each task's mean loss in telling all the training classes apart."""
        inputs = self.all_inputs(batch)
        classes = batch.classes[:, torch.cat([batch.support_labels, batch.query_labels])]
        targets = F.one_hot(classes, self.linear.out_features).to(inputs.dtype)
        if mixup:  # within each task, so that it does not matter which rank has it
            rng, size = (
                generator("mixup", run_seed(), self.batches_completed),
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
        targets = targets * (1 - smoothing) + smoothing / targets.shape[-1]
        return {"class": class_errors(logits, targets, self.supervised_loss).mean(1)}


class SimpleShot(_Pretrained):
    """A plain classifier, whose embeddings are centred and normalised (Wang et al., 2019).

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: By default the MAML-GB paper's log-mel spectrogram.
        weight_decay: Of the default optimiser, AdamW.
        cosine_scale: Classify by this multiple of the cosine, and not by a linear layer.
        mixup: Blend clips by a share drawn from Beta(mixup, mixup); 0 for never.
        label_smoothing: The share of the target that is spread over all classes.
    """

    centre: Tensor

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        *,
        weight_decay: float = 0.0,
        cosine_scale: float | None = None,
        mixup: float = 0.0,
        label_smoothing: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        require_at_least(0, weight_decay=weight_decay, cosine_scale=cosine_scale, mixup=mixup)
        require(
            not (weight_decay and self.optimization.optimizer),
            "weight_decay is the default optimiser's. Set it to 0, and give the optimizer one.",
        )
        self.default_optimizer = functools.partial(
            self.default_optimizer, weight_decay=weight_decay
        )
        require_fraction(label_smoothing=label_smoothing)
        self.cosine_scale, self.mixup, self.label_smoothing = cosine_scale, mixup, label_smoothing

    def build_head(self, summary: DataSummary, width: int) -> None:
        """Add the centre, which is the training clips' mean embedding."""
        super().build_head(summary, width)
        self.register_buffer("centre", torch.zeros(self.embedding_width))

    def class_logits(self, embeddings: Tensor) -> Tensor:
        """`(..., classes)`, from `(..., width)`."""
        if not self.cosine_scale:
            return self.linear(embeddings)
        return self.cosine_scale * F.linear(
            F.normalize(embeddings, dim=-1), F.normalize(self.linear.weight, dim=-1)
        )

    def losses(self, batch: Episodes) -> dict[str, Tensor]:
        """A plain classifier's."""
        return self.classification_losses(batch, self.mixup, self.label_smoothing)

    def after_optimizer_step(self) -> None:
        """Find the centre at the end of a run, which may have no validation."""
        if self.global_step == self.total_steps:
            self._find_centre()

    def on_validation_epoch_start(self) -> None:
        """Find the centre of the present weights."""
        if self.trainer.state.fn == "fit":
            self._find_centre()

    def _find_centre(self) -> None:
        with evaluating(self), full_precision(self.device):
            self.centre.copy_(self.embed_in_passes(self.training_sample()).mean(0))

    def similarity(self, query: Tensor, support: Tensor, labels: Tensor, ways: int) -> Tensor:
        """Logits `(tasks, queries, ways)`, by distance between centred unit vectors."""
        query, support = (F.normalize(side - self.centre, dim=-1) for side in (query, support))
        # Distances on the sphere are at most 2, too little for a softmax to tell apart.
        return (self.cosine_scale or 10) / 2 * super().similarity(query, support, labels, ways)


class MetaBaseline(_Pretrained):
    """A plain classifier first, then episodes with a scaled cosine (Chen et al., 2021).

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: By default the MAML-GB paper's log-mel spectrogram.
        pretraining: The share of the run that the first stage takes. One schedule spans both.
    """

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        *,
        pretraining: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        require_fraction(pretraining=pretraining)
        self.pretraining = pretraining
        self.scale = nn.Parameter(torch.tensor(10.0))

    def losses(self, batch: Episodes) -> dict[str, Tensor]:
        """A plain classifier's in the first stage, and the queries' in the second."""
        if self.global_step < self.pretraining * self.total_steps:
            return self.classification_losses(batch)
        return super().losses(batch)

    def similarity(self, query: Tensor, support: Tensor, labels: Tensor, ways: int) -> Tensor:
        """Logits `(tasks, queries, ways)`: a learnt multiple of the cosine to each class's mean."""
        return self.scale * F.cosine_similarity(
            query[:, :, None], prototypes(support, labels, ways)[:, None], dim=-1
        )
