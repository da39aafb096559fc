"""ProtoNet, SimpleShot and Meta-Baseline."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta._utils.seeds import generator, run_seed
from sedmeta.algorithms.losses import class_errors
from sedmeta.audio.frontend import FrontEnd
from sedmeta.audio.variations import require_fitting_shift, shift_bands
from sedmeta.backbones.contract import evaluating
from sedmeta.core.batches import DataSummary, Episodes
from sedmeta.core.errors import require, require_at_least, require_fraction
from sedmeta.methods.embedding import EmbeddingMethod
from sedmeta.models.embedding import MetaBaselineModel, SimpleShotModel
from sedmeta.ops.precision import full_precision
from sedmeta.ops.ranks import own_share


class ProtoNet(EmbeddingMethod):
    """Trains on episodes, by squared distance to each class's mean (Snell et al., 2017)."""


class _Pretrained(EmbeddingMethod):
    """Learns to tell all training classes apart, from the clips of the same episodes."""

    class_shifts: Sequence[int] = ()

    def build_head(self, summary: DataSummary, width: int) -> None:
        """Add an output for each training class, and after it one for each of its shifts."""
        super().build_head(summary, width)
        outputs = len(summary.classes) * (1 + len(self.class_shifts))
        self.linear = nn.Linear(self.embedding_width, outputs)

    def class_logits(self, embeddings: Tensor) -> Tensor:
        """`(..., classes)`, from `(..., width)`."""
        return self.linear(embeddings)

    def labelled_inputs(self, batch: Episodes) -> tuple[Tensor, Tensor]:
        """The network's inputs `(tasks, clips, bands, frames)`, and targets for its outputs."""
        inputs = self.all_inputs(batch)
        return inputs, F.one_hot(_classes_of_clips(batch), self.linear.out_features).to(
            inputs.dtype
        )

    def classification_losses(self, batch: Episodes, smoothing: float = 0.0) -> dict[str, Tensor]:
        """Each task's mean loss in telling all the training classes apart."""
        inputs, targets = self.labelled_inputs(batch)
        embeddings = self.embed_inputs(inputs)
        with full_precision(self.device):
            logits = self.class_logits(embeddings)
        targets = targets * (1 - smoothing) + smoothing / targets.shape[-1]
        return {"class": class_errors(logits, targets, self.supervised_loss).mean(1)}


def _classes_of_clips(batch: Episodes) -> Tensor:
    """`(tasks, support clips and queries)`, among all the training classes."""
    return batch.classes[:, torch.cat([batch.support_labels, batch.query_labels])]


class SimpleShot(SimpleShotModel, _Pretrained):
    """A plain classifier, whose embeddings are centred and normalised (Wang et al., 2019).

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: By default the MAML-GB paper's log-mel spectrogram.
        weight_decay: Of the default optimiser, AdamW.
        mixup: Blend clips by a share drawn from Beta(mixup, mixup); 0 for never.
        label_smoothing: The share of the target that is spread over all classes.
        mix_as_sound: Let `mixup` add the clips' sound, by the front end's `mix`, and not average
            their features.
        class_shifts: Each class, moved up by each of these numbers of bands, is a further class.
    """

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        *,
        weight_decay: float = 0.0,
        mixup: float = 0.0,
        label_smoothing: float = 0.0,
        mix_as_sound: bool = False,
        class_shifts: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        require_at_least(0, weight_decay=weight_decay, mixup=mixup)
        require(
            not (weight_decay and self.optimization.optimizer),
            "weight_decay is the default optimiser's. Set it to 0, and give the optimizer one.",
        )
        self.default_optimizer = functools.partial(
            self.default_optimizer, weight_decay=weight_decay
        )
        require_fraction(label_smoothing=label_smoothing)
        self.mixup, self.label_smoothing = mixup, label_smoothing
        require(mixup or not mix_as_sound, "mix_as_sound needs a mixup above 0.")
        require(
            len({0, *class_shifts}) == 1 + len(class_shifts),
            f"class_shifts must differ from 0 and from each other, unlike {class_shifts}.",
        )
        self.mix_as_sound, self.class_shifts = mix_as_sound, class_shifts

    def class_logits(self, embeddings: Tensor) -> Tensor:
        """`(..., classes)`, from `(..., width)`."""
        if not self.cosine_scale:
            return self.linear(embeddings)
        return self.cosine_scale * F.linear(
            F.normalize(embeddings, dim=-1), F.normalize(self.linear.weight, dim=-1)
        )

    def labelled_inputs(self, batch: Episodes) -> tuple[Tensor, Tensor]:
        """With the clips shifted and mixed. A clip's partner is of its task, and so of its rank."""
        features = torch.cat([batch.support.to(self.dtype), batch.query.to(self.dtype)], 1)
        classes, size = _classes_of_clips(batch), (batch.total_tasks, features.shape[1])

        def own(drawn: np.ndarray) -> Tensor:
            values = torch.from_numpy(drawn[own_share(batch.total_tasks)])
            return values.to(self.device, non_blocking=True)

        if self.class_shifts:
            shifts = np.array([0, *self.class_shifts])
            require_fitting_shift(int(abs(shifts).max()), features.shape[2])
            rng = generator("class shifts", run_seed(), self.batches_completed)
            kinds = rng.integers(len(shifts), size=size)
            moved = shift_bands(features.flatten(0, 1), own(shifts[kinds]).flatten())
            features, classes = moved.view_as(features), classes * len(shifts) + own(kinds)
        targets = F.one_hot(classes, self.linear.out_features).to(self.dtype)
        if not self.mixup:
            return self.network_input(features), targets
        rng = generator("mixup", run_seed(), self.batches_completed)
        share = own(rng.beta(self.mixup, self.mixup, size)).to(self.dtype)[..., None]
        tasks = torch.arange(len(features), device=self.device)[:, None]
        partners = tasks, own(rng.random(size).argsort())
        targets, share = targets.lerp(targets[partners], share), share[..., None]
        if self.mix_as_sound:  # the share is of amplitude, and `mix` takes one of power
            power = share.square() / (share.square() + (1 - share).square())
            return self.network_input(
                self.frontend.mix(features[partners], features, power)
            ), targets
        inputs = self.network_input(features)
        return inputs.lerp(inputs[partners], share), targets

    def losses(self, batch: Episodes) -> dict[str, Tensor]:
        """A plain classifier's."""
        return self.classification_losses(batch, self.label_smoothing)

    def follow_the_weights(self) -> None:
        """Find the centre."""
        with evaluating(self), full_precision(self.device):
            self.centre.copy_(self.embed_in_passes(self.training_sample()).mean(0))


class MetaBaseline(MetaBaselineModel, _Pretrained):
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

    def losses(self, batch: Episodes) -> dict[str, Tensor]:
        """A plain classifier's in the first stage, and the queries' in the second."""
        if self.global_step < self.pretraining * self.total_steps:
            return self.classification_losses(batch)
        return super().losses(batch)
