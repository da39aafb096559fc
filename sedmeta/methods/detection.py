"""Validating, tuning and testing an event detector."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from lightning.pytorch.callbacks import WeightAveraging
from torch import Tensor, nn

from sedmeta.algorithms.losses import frame_errors, tag_errors
from sedmeta.audio.frontend import FrontEnd
from sedmeta.callbacks.supported import refuse_callbacks
from sedmeta.core.batches import MixedClips, Windows
from sedmeta.core.errors import require, some_of
from sedmeta.core.events import FrameScores, SystemOutput, Timeline
from sedmeta.core.thresholding import events_above
from sedmeta.corpora.detection.labelled_classes import write_labelled_classes
from sedmeta.heads.detector import Prediction
from sedmeta.interface import DetectionSource
from sedmeta.methods.base import Method
from sedmeta.methods.plug_ins import augmented_clips
from sedmeta.methods.silence import silence_warnings
from sedmeta.metrics.assessment import assess
from sedmeta.metrics.resampling import RESAMPLES
from sedmeta.metrics.scoring import Scorer, score_output
from sedmeta.models.detection import DetectionModel
from sedmeta.ops.operations import SharedOperations
from sedmeta.ops.precision import full_precision
from sedmeta.ops.ranks import gather_rows
from sedmeta.postprocess.candidates import THRESHOLDS
from sedmeta.postprocess.ensembles import mean_scores
from sedmeta.postprocess.smoothing import smoothed
from sedmeta.postprocess.tuning import tune_decoding
from sedmeta.postprocess.windows import place_windows
from sedmeta.tables.references import write_durations
from sedmeta.tables.system_outputs import as_annotations, write_frame_scores
from sedmeta.tables.writing import write_event_table, write_table

log = logging.getLogger(__name__)

_FIGURES = ("score", "event_f1", "psds1", "psds2")


class DetectionMethod(DetectionModel, Method):
    """The base of every detector. As it is, it learns from the labelled clips alone.

    Each validation picks the best of `networks` and tunes its decoding; tests use both.
    """

    monitor = "val/score"
    uses_unlabelled = True
    """Whether batches hold unlabelled clips."""

    def __init__(self, backbone: nn.Module, frontend: FrontEnd, **kwargs: Any) -> None:
        super().__init__(backbone, frontend, **kwargs)
        self.scorer: Scorer = "sedmeta"
        self.resamples = RESAMPLES
        self.collected: dict[str, list[Tensor]] = {}

    def mixes(self, totals: tuple[int, int, int]) -> bool:
        """Whether its batches need backgrounds and overlays. See `SelfTraining`."""
        return False

    def run_student(self, batch: MixedClips) -> Prediction:
        """The student's output for all of a training batch's clips, with gradients."""
        features = batch.features + batch.gains[0] if len(batch.gains) else batch.features
        with SharedOperations():
            return self.student(self.network_input(features), batch.embeddings)

    def supervised_losses(self, prediction: Prediction, batch: MixedClips) -> dict[str, Tensor]:
        """The errors in the strong clips' frames, and in the weak clips' tags."""
        frames, tags = batch.split(prediction.frame_logits)[0], batch.split(prediction.clip)[1]
        return {
            "strong": frame_errors(frames, batch.frame_targets.to(frames), self.supervised_loss),
            "weak": tag_errors(tags, batch.clip_targets.to(tags), self.supervised_loss),
        }

    def losses(self, batch: MixedClips) -> dict[str, Tensor]:
        """By default the `supervised_losses`."""
        return self.supervised_losses(self.run_student(batch), batch)

    def augment(self, augmentation: nn.Module, batch: MixedClips) -> MixedClips:
        """The training batch after the user's `augmentation`."""
        return augmented_clips(augmentation, batch)

    def meet_data(self, stage: str) -> None:
        """Get ready for a Trainer's call. Before `fit`, other classes give a new head."""
        reason = (
            "it would average a detector's tuned thresholds too. MetaMeanTeacher's teacher is "
            "such an average: see --model.ema_decay"
        )
        refuse_callbacks(self.trainer, {WeightAveraging: reason})
        super().meet_data(stage)
        self.collected = {}
        if stage == "validate":
            own, found = self.data_summary, self.data.summary()
            require(
                (own.classes, own.seconds) == (found.classes, found.seconds),
                "The data has other classes or window lengths than the model. Use test, or fit.",
            )

    @property
    def metric_names(self) -> list[str]:
        """The keys of a validation's `results`."""
        networks = list(self.networks) if len(self.networks) > 1 else []
        return [*_FIGURES, *(f"{network}_{name}" for network in networks for name in _FIGURES)]

    def predict_step(self, batch: Windows | Tensor, batch_idx: int = 0) -> Tensor:
        """Raw probabilities `(windows, steps, classes)`, also of a bare tensor of features."""
        # As in `detect`, so that the two agree whatever the batch or the machine.
        with full_precision(self.device):
            return self._scores(batch if isinstance(batch, Windows) else Windows(batch, len(batch)))

    def _scores(self, batch: Windows, network: str | None = None) -> Tensor:
        if len(batch.features):
            fused = {} if self.encoder is None else {"embeddings": batch.embeddings}
            return self(batch.features, network, **fused).float()
        # The last batch may leave a rank without windows.
        return torch.zeros(0, self.steps, len(self.thresholds), device=self.device).float()

    def _collect(self, network: str, scores: Tensor, batch: Windows) -> None:
        self.collected.setdefault(network, []).append(gather_rows(scores, batch.total).cpu())

    def validation_step(self, batch: Windows, batch_idx: int = 0) -> None:
        """Collect every network's scores."""
        for network in self.networks:
            self._collect(network, self._scores(batch, network), batch)

    def test_step(self, batch: Windows, batch_idx: int = 0) -> Tensor:
        """Collect the chosen network's scores, and return what `predict_step` does."""
        scores = self.predict_step(batch)
        self._collect(self.chosen_network, scores, batch)
        return scores

    def _timeline(self, part: str) -> Timeline:
        scored = sum(map(len, next(iter(self.collected.values()))))
        return cast(DetectionSource, self.data).timeline(part).first(scored)

    def _collected_scores(self, network: str, timeline: Timeline) -> FrameScores:
        values, clips = torch.cat(self.collected.pop(network)).numpy(), timeline.reference.clips
        broken = [
            clips[clip] for clip in timeline.clip[np.flatnonzero(np.isnan(values.sum((1, 2))))]
        ]
        require(
            not broken,
            f"The {network}'s scores are NaN for {some_of(broken)}. Try a lower learning rate.",
        )
        return place_windows(values, timeline, self.step_seconds)

    def on_validation_epoch_end(self) -> None:
        """Choose the network, tune its decoding, and report every network's figures."""
        timeline = self._timeline("validation")
        reference, classes = timeline.reference, len(self.thresholds)
        scores, figures, smoothings = {}, {}, self.smoothings_to_try()
        for name in self.networks:
            # Judged before tuning, which would flatter the figures on these same clips.
            scores[name] = self.own_postprocessing(self._collected_scores(name, timeline))
            smooth = smoothed(scores[name], smoothings[:1] * classes)
            events = events_above(smooth, [self.untuned_threshold] * classes)
            summary = score_output(SystemOutput(events, smooth), reference).summary()
            figures[name] = {"score": sum(summary.values()) / len(summary), **summary}
        judged_by = next((key for key in _FIGURES if self.monitor == f"val/{key}"), "score")
        monitored = [name for name in figures if self.monitor.startswith(f"val/{name}_")]
        candidates: list[str] = [self.network] if self.network else monitored or list(figures)
        best = max(candidates, key=lambda name: figures[name][judged_by])
        if not self.trainer.sanity_checking:
            self._choose(best)
            if self.tune:
                thresholds = THRESHOLDS if self.threshold is None else [self.threshold]
                tuned = tune_decoding(scores[best], reference, smoothings, thresholds)
                self.smoothings.copy_(torch.tensor([smoothing for smoothing, _ in tuned]))
                self.thresholds.copy_(torch.tensor([threshold for _, threshold in tuned]))
        by_network = {
            f"{name}_{key}": value for name, own in figures.items() for key, value in own.items()
        }
        self.report_evaluation({**figures[best], **(by_network if len(figures) > 1 else {})})

    def on_test_epoch_end(self) -> None:
        """Decode the chosen network's scores, and report their figures."""
        timeline = self._timeline("test")
        self.reference = timeline.reference
        self._score(self._collected_scores(self.chosen_network, timeline))
        log.info(f"Scored the {self.chosen_network} on {len(self.reference.clips)} clips.")
        self.report_evaluation(self.figures.results())
        for warning in silence_warnings(self.figures.counts, self._heard_in_unlabelled()):
            log.warning(warning)

    def _heard_in_unlabelled(self) -> Tensor:
        """`(windows,)`: whether each of a sample holds a detection. Tests may be synthetic."""
        heard, thresholds = [torch.zeros(0, dtype=torch.bool)], self.thresholds.cpu()
        for batch in getattr(self.data, "unlabelled_sample", tuple)():
            scores = gather_rows(self.predict_step(batch), batch.total).cpu().numpy()
            smooth = self.smooth(FrameScores.uniform(scores, self.step_seconds)).values
            heard.append((torch.tensor(smooth) > thresholds).reshape(batch.total, -1).any(1))
        return torch.cat(heard)

    def _score(self, raw: FrameScores) -> None:
        self.raw_scores, smooth = raw, self.smooth(raw)
        self.output = SystemOutput(events_above(smooth, self.thresholds.tolist()), smooth)
        self.figures = assess(self.output, self.reference, self.scorer, resamples=self.resamples)

    def score_ensemble(self, others: Sequence[Self]) -> None:
        """Make `results` those of the mean raw scores of this model's last test and the others'."""
        require(
            all(other.reference.clips == self.reference.clips for other in others),
            "The runs were not tested on the same clips. Leave out limit_test_batches.",
        )
        self.lead_ensemble(others)
        self._score(mean_scores([model.raw_scores for model in (self, *others)]))
        self.results = self.figures.results()

    def write_test_outputs(self, folder: Path) -> None:
        """The detections, frame scores, truth and figures by class; the raw scores, if kept."""
        clips, classes = self.reference.clips, self.reference.classes
        assert self.output.scores is not None
        if self.keeps_raw_scores:
            write_frame_scores(folder / "raw_scores", self.raw_scores, clips, classes)
        write_frame_scores(folder / "scores", self.output.scores, clips, classes)
        write_event_table(
            folder / "detections.tsv", as_annotations(self.output.events, clips, classes)
        )
        write_event_table(
            folder / "truth.tsv",
            as_annotations(self.reference.events, clips, classes),
            files=dict.fromkeys(clips),
        )
        write_labelled_classes(folder / "truth.tsv", self.reference)
        write_durations(folder / "durations.tsv", self.reference)
        write_table(folder / "per_class.csv", self.figures.per_class())
        write_table(folder / "psd_roc.csv", self.figures.roc())
        write_table(folder / "resamples.csv", self.figures.resample_table())
