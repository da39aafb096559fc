"""Validating, tuning and testing an event detector."""

import logging
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd
from sedmeta.core.batches import Windows
from sedmeta.core.errors import require, some_of
from sedmeta.core.events import FrameScores, SystemOutput, Timeline
from sedmeta.core.thresholding import events_above
from sedmeta.methods.base import Method
from sedmeta.metrics.scoring import Scorer, score_output
from sedmeta.ops.operations import SharedOperations
from sedmeta.ops.precision import full_precision
from sedmeta.ops.ranks import gather_rows
from sedmeta.postprocess.smoothing import Smoothing, smoothed
from sedmeta.postprocess.tuning import tune_decoding
from sedmeta.postprocess.windows import place_windows
from sedmeta.tables.references import write_durations
from sedmeta.tables.system_outputs import as_annotations, write_frame_scores
from sedmeta.tables.writing import write_event_table, write_table

log = logging.getLogger(__name__)

# The nearest to the untuned choice come first, and so win ties.
_THRESHOLDS = sorted(np.arange(2, 19) / 20, key=lambda threshold: abs(threshold - 0.5))
_MEDIAN_FACTORS = (1, 1.5, 0.7, 2, 0.4, 3, 0, 4.5)
_STEP_FILTER_SECONDS = (0.48, 0.32, 0.64)
_MERGING_LIMITS = ((0, 2), (0, 1.5), (0, 3), (0.2, 0), (0.15, 0), (0.3, 0))


class DetectionMethod(Method):
    """Each validation picks the best of `networks` and tunes its decoding; tests use both."""

    task = "event detection"
    monitor = "val/score"
    networks: nn.ModuleDict
    chosen: Tensor  # the position in `networks`
    thresholds: Tensor  # (classes,)
    smoothings: Tensor  # (classes, 3): the fields of `Smoothing`

    def __init__(self, frontend: FrontEnd, median_seconds: float, boxes: bool, tune: bool) -> None:
        super().__init__(frontend)
        self.median_seconds, self.boxes, self.tune = median_seconds, boxes, tune
        self.scorer: Scorer = "sedmeta"
        self.collected: dict[str, list[Tensor]] = {}

    def set_up_decoding(self, steps: int) -> None:
        assert self.summary is not None
        seconds, classes = self.summary.seconds, self.summary.outputs
        stride = round(self.silent_features().shape[1] / steps) * self.frontend.frame_seconds
        # Pooling leaves a whole number of frames to a step; anything else spans the clip evenly.
        self.step_seconds = (
            stride if abs(stride * steps - seconds) < 1.5 * stride else seconds / steps
        )
        self.steps = steps
        self.register_buffer("chosen", torch.tensor(0))
        self.register_buffer("thresholds", torch.full((classes,), 0.5))
        self.register_buffer(
            "smoothings", torch.tensor([self._smoothings_to_try()[0]] * classes).float()
        )

    def _smoothings_to_try(self) -> list[Smoothing]:
        if self.boxes:
            halves = [
                max(1, round(seconds / 2 / self.step_seconds)) for seconds in _STEP_FILTER_SECONDS
            ]
            return [
                Smoothing(half, *limits)
                for half in dict.fromkeys(halves)
                for limits in _MERGING_LIMITS
            ]
        lengths = (
            int(factor * self.median_seconds / self.step_seconds) for factor in _MEDIAN_FACTORS
        )
        return list(dict.fromkeys(Smoothing(length // 2 * 2 + 1) for length in lengths))

    @property
    def chosen_network(self) -> str:
        return list(self.networks)[int(self.chosen)]

    def forward(self, features: Tensor, network: str | None = None) -> Tensor:
        """Probabilities `(batch, steps, classes)` from stored features `(batch, bands, frames)`."""
        detector, inputs = (
            self.networks[network or self.chosen_network],
            self.network_input(features),
        )
        with SharedOperations():
            return detector(inputs).frames

    @property
    def trained_backbone(self) -> nn.Module:
        return self.networks[self.chosen_network].get_submodule("backbone")

    def smooth(self, scores: FrameScores) -> FrameScores:
        return smoothed(
            scores,
            [Smoothing(int(frames), *limits) for frames, *limits in self.smoothings.tolist()],
        )

    def validation_step(self, batch: Windows) -> None:
        for network in [self.chosen_network] if self.trainer.testing else self.networks:
            if len(batch.features):
                scores = self(batch.features, network).float()
            else:  # the last batch may leave a rank without windows
                scores = torch.zeros(
                    0, self.steps, len(self.thresholds), device=self.device
                ).float()
            self.collected.setdefault(network, []).append(gather_rows(scores, batch.total).cpu())

    def test_step(self, batch: Windows) -> None:
        # As in `detect`, so that the two agree whatever the batch or the machine.
        with full_precision(self.device):
            self.validation_step(batch)

    def _timeline(self, part: str) -> Timeline:
        scored = sum(map(len, next(iter(self.collected.values()))))
        return self.trainer.datamodule.timeline(part).first(scored)  # type: ignore[attr-defined]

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
        timeline = self._timeline("validation")
        reference, classes = timeline.reference, len(self.thresholds)
        scores, figures = {}, {}
        for name in self.networks:
            # Judged before tuning, which would flatter the figures on these same clips.
            scores[name] = self._collected_scores(name, timeline)
            smooth = smoothed(scores[name], self._smoothings_to_try()[:1] * classes)
            summary = score_output(
                SystemOutput(events_above(smooth, [0.5] * classes), smooth), reference
            ).summary()
            figures[name] = {"score": sum(summary.values()) / len(summary), **summary}
        best = max(figures, key=lambda name: figures[name]["score"])
        self.chosen.fill_(list(self.networks).index(best))
        if self.tune and not self.trainer.sanity_checking:
            tuned = tune_decoding(scores[best], reference, self._smoothings_to_try(), _THRESHOLDS)
            self.smoothings.copy_(torch.tensor([smoothing for smoothing, _ in tuned]))
            self.thresholds.copy_(torch.tensor([threshold for _, threshold in tuned]))
        by_network = {
            f"{name}_{key}": value for name, own in figures.items() for key, value in own.items()
        }
        self.report_evaluation({**figures[best], **(by_network if len(figures) > 1 else {})})

    def on_test_epoch_end(self) -> None:
        timeline = self._timeline("test")
        self.reference = timeline.reference
        smooth = self.smooth(self._collected_scores(self.chosen_network, timeline))
        self.output = SystemOutput(events_above(smooth, self.thresholds.tolist()), smooth)
        self.figures = score_output(self.output, self.reference, self.scorer)
        log.info(f"Scored the {self.chosen_network} on {len(self.reference.clips)} clips.")
        self.report_evaluation(self.figures.summary())

    def write_test_outputs(self, folder: Path) -> None:
        clips, classes = self.reference.clips, self.reference.classes
        assert self.output.scores is not None
        write_frame_scores(folder / "scores", self.output.scores, clips, classes)
        write_event_table(
            folder / "detections.tsv", as_annotations(self.output.events, clips, classes)
        )
        write_event_table(
            folder / "truth.tsv",
            as_annotations(self.reference.events, clips, classes),
            files=dict.fromkeys(clips),
        )
        write_durations(folder / "durations.tsv", self.reference)
        write_table(folder / "per_class.csv", self.figures.per_class())
        write_table(folder / "psd_roc.csv", self.figures.roc())
