"""A classifier that adapts to new classes by a few steps of SGD."""

import copy
import functools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from sedmeta.algorithms.curvature import Curvature
from sedmeta.algorithms.inner_loop import InnerLoop, is_within
from sedmeta.algorithms.trials import triton_trial
from sedmeta.algorithms.weighting import MinNormWeighting
from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.few_shot_crnn import FewShotCRNN
from sedmeta.backbones.pooling import MeanMaxPooling
from sedmeta.core.batches import DataSummary
from sedmeta.core.errors import require, require_at_least, require_fraction
from sedmeta.heads.classifier import EpisodeClassifier, Pooled
from sedmeta.models.few_shot import FewShotModel, Scorer
from sedmeta.models.parts import parameters_of, require_no_weights
from sedmeta.ops.compiler import has_triton
from sedmeta.ops.fast_paths import Trial
from sedmeta.ops.precision import compute_dtype
from sedmeta.ops.tape import Tape

_CLIPS_IN_A_TRIAL = 25


class MAMLModel(FewShotModel):
    """Initial weights, and the inner loop that fits them to a task.

    Args:
        backbone: Any module from `(batch, bands, frames)` to `(batch, steps, width)`.
        frontend: By default the paper's log-mel spectrogram.
        pooling: From the backbone's steps to one vector. By default their mean plus maximum.
        weighting: From the tasks' gradients and losses to their weights. By default MGDA's.
        inner_steps: SGD steps on the support set.
        inner_rate: Their size.
        second_order: Differentiate through the inner steps.
        curvature: Also learn how to reshape the inner gradients: Meta-Curvature.
        label_smoothing: The share of the target that goes to the wrong classes.
        dropout: Before the head's batch norm.
        head: `cosine` makes the output layer anew for each task, from its support's prototypes,
            and so serves any number of ways.
        adapted_parts: What the inner steps change: `head`, `backbone`, or `backbone.LAYER`.
        batch_norm: `stored` keeps the statistics of a backbone that has been trained, in place of
            each episode's.
        whiten: With those, discount the directions in which clips of one training class differ.
        max_tasks_per_pass: Lower it if a large backbone runs out of memory.
    """

    test_options = (*FewShotModel.test_options, "inner_steps", "inner_rate", "max_tasks_per_pass")

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd | None = None,
        pooling: nn.Module | None = None,
        weighting: nn.Module | None = None,
        inner_steps: int = 8,
        inner_rate: float = 0.4,
        second_order: bool = False,
        curvature: bool = False,
        label_smoothing: float = 0.1,
        dropout: float = 0.3,
        *,
        head: Literal["linear", "cosine"] = "linear",
        adapted_parts: Sequence[str] = ("backbone", "head"),
        batch_norm: Literal["episode", "stored"] = "episode",
        whiten: bool = False,
        max_tasks_per_pass: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        require_fraction(label_smoothing=label_smoothing, dropout=dropout)
        self.weighting = weighting or MinNormWeighting()
        require_no_weights(weighting=self.weighting)
        del self._modules["backbone"]  # it is the classifier's
        stored, self.adapted_parts = batch_norm == "stored", adapted_parts
        require(stored or not whiten, "whiten needs batch_norm stored.")
        if stored:
            self.modes.in_eval |= {
                n for n, m in backbone.named_modules() if isinstance(m, _BatchNorm)
            }
        self.classifier = EpisodeClassifier(
            self.modes, pooling or MeanMaxPooling(), dropout, head == "cosine", stored, whiten
        )
        self.inner_steps, self.inner_rate, self.second_order = inner_steps, inner_rate, second_order
        self.label_smoothing, self.learns_curvature = label_smoothing, curvature
        self.max_tasks_per_pass = max_tasks_per_pass
        self._require_valid()

    def _require_valid(self) -> None:
        require_at_least(0, inner_steps=self.inner_steps, inner_rate=self.inner_rate)
        require_at_least(1, max_tasks_per_pass=self.max_tasks_per_pass)
        for part in self.adapted_parts:
            parameters_of(self, part)

    def change(self, **options: Any) -> None:
        """Set some of the `test_options` of a trained method."""
        super().change(**options)
        self._require_valid()

    def head_depends_on(self, summary: DataSummary) -> object:
        """The outputs stand for no classes in particular."""
        return summary.outputs

    def build_head(self, summary: DataSummary, width: int) -> None:
        """An output for each way, and for Meta-Curvature its matrices."""
        self.classifier.size_to(width, summary.outputs)
        self.curvature = Curvature(self._adapted_shapes()) if self.learns_curvature else None

    def _adapted_shapes(self) -> dict[str, torch.Size]:
        trainable = ((k, p) for k, p in self.classifier.named_parameters() if p.requires_grad)
        return {name: p.shape for name, p in trainable if is_within(name, self.adapted_parts)}

    @property
    def inner_loop(self) -> InnerLoop:
        """With the method's present settings."""
        settings = self.inner_steps, self.inner_rate, self.label_smoothing
        return InnerLoop(
            self.classifier, *settings, self.curvature, self.supervised_loss, self.adapted_parts
        )

    @property
    def trained_backbone(self) -> nn.Module:
        """A copy whose batch norm has no stored statistics, as in an episode."""
        with self.classifier.episode_statistics():
            return copy.deepcopy(self.backbone)

    def _check_triton(self, support: Tensor) -> None:
        if isinstance(backbone := self.backbone, FewShotCRNN):
            trial = self._on(support, functools.partial(triton_trial, backbone))
            backbone.uses_triton = (
                compute_dtype(next(backbone.parameters())) == torch.bfloat16
                and backbone.fits_the_triton_kernel
                and self.classifier.is_task_batched
                and self.fast_paths.check("triton", trial, backbone, has_triton(support.device))
            )

    def _on(
        self, support: Tensor, trial: Callable[[Tensor, bool], Sequence[Tensor]]
    ) -> Trial | None:
        def run(fast: bool) -> Sequence[Tensor]:
            # Stacked within the trial, as autograd refuses tensors of Lightning's inference mode.
            tasks = torch.stack([support[task, :_CLIPS_IN_A_TRIAL].float() for task in (0, -1)])
            return trial(self.network_input(tasks), fast)

        return run if len(support) else None

    def _prepare(self, features: Tensor | Pooled) -> Any:
        # Lightning evaluates in inference mode, whose tensors autograd refuses until cloned.
        if isinstance(features, Pooled):
            return Pooled(features.values.clone())
        return self.classifier.prepare(self.network_input(features.clone()))

    def adapt(self, support: Tensor, labels: Tensor, ways: int) -> Scorer:
        """Take the inner steps on stored features `(tasks, clips, bands, frames)`."""
        self._check_triton(support)
        return self._adapt(support, labels, ways)

    def _adapt(self, support: Tensor | Pooled, labels: Tensor, ways: int) -> Callable[..., Tensor]:
        loop, statistics = self.inner_loop, Tape()
        with torch.inference_mode(False), torch.enable_grad():
            weights = loop.initial_weights(
                len(support.values if isinstance(support, Pooled) else support)
            )
            prepared = self._prepare(support)
            adapted = loop.adapt(weights, prepared, labels.clone(), ways)
            if self.classifier.episode_norms or not self.classifier.stored_statistics:
                with torch.no_grad(), statistics.recording():
                    self.classifier(adapted, prepared)

        @torch.no_grad()
        def score(query: Tensor | Pooled, transductive: bool = False) -> Tensor:
            with nullcontext() if transductive else statistics.replaying():
                return self.classifier(adapted, self._prepare(query))

        return score
