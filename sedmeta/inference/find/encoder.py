"""A trained or pretrained network's description of short stretches of audio."""

import logging
import math
from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch
from torch import nn

from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import loudest_window, read_audio
from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.pretrained.frozen import HuggingFaceEmbeddings
from sedmeta.inference.find.candidates import CONTEXT
from sedmeta.inference.loading import best_device, load_for
from sedmeta.methods import Method
from sedmeta.ops.tape import Tape
from sedmeta.ops.task_axis import EpisodeOperations

log = logging.getLogger(__name__)

Stretch = tuple[Path, float, float]
_PRETRAINED_SECONDS = 5.0
_CLIPS_PER_PASS = 16


class _Transposed(nn.Module):
    def forward(self, embeddings: torch.Tensor) -> torch.Tensor:
        return embeddings.mT


class Encoder:
    """A front end and a backbone that turn stretches of up to `seconds` into vectors."""

    def __init__(self, frontend: FrontEnd, backbone: nn.Module, seconds: float) -> None:
        self.frontend = frontend.to(best_device(), torch.float32).eval()
        self.backbone = backbone.to(best_device(), torch.float32).eval()
        self.length = round(seconds * frontend.sample_rate)
        self.slowing, self.statistics = 1.0, Tape()

    @classmethod
    def of_run(cls, run: str | Path, allow: Collection[str]) -> "Encoder":
        """The trained backbone of a run folder or checkpoint."""
        model = load_for(Method, run, allow)
        assert model.summary is not None
        return cls(model.frontend, model.trained_backbone, model.summary.seconds)

    @classmethod
    def pretrained(cls, name: str) -> "Encoder":
        """A Hugging Face encoder, by its name or folder."""
        return cls(HuggingFaceEmbeddings(name, pooled=True), _Transposed(), _PRETRAINED_SECONDS)

    def fitted_to(self, high_hz: float, sample: list[Stretch]) -> "Encoder":
        """One that hears up to `high_hz`. MAML's batch norm takes its statistics from `sample`."""
        fitted = Encoder(self.frontend, self.backbone, self.length / self.frontend.sample_rate)
        fitted.slowing = max(1.0, 2 * high_hz / self.frontend.sample_rate)
        if fitted.slowing > 1:
            log.info(
                f"The calls reach {high_hz / 1000:.1f} kHz, above the encoder's band, "
                f"so it hears them {fitted.slowing:.1f} times slower."
            )
        with fitted.statistics.recording():
            fitted._embed(sample[evenly_spaced(2 * _CLIPS_PER_PASS, len(sample))])
        return fitted

    def __call__(self, stretches: list[Stretch]) -> np.ndarray:
        """`(stretches, width)`."""
        vectors = []
        for start in range(0, len(stretches), _CLIPS_PER_PASS):
            with self.statistics.replaying():
                vectors.append(self._embed(stretches[start : start + _CLIPS_PER_PASS]))
        return np.concatenate(vectors)

    @torch.no_grad()
    def _embed(self, stretches: list[Stretch]) -> np.ndarray:
        rate, clips = round(self.frontend.sample_rate * self.slowing), []
        for path, onset, offset in stretches:
            margin = CONTEXT * (offset - onset)
            clips.append(
                loudest_window(
                    read_audio(path, rate, max(0, onset - margin), offset + margin), self.length
                )
            )
        waveforms = [torch.from_numpy(clip).to(best_device()) for clip in clips]
        features = self.frontend.of_clips(waveforms, self.length)
        with EpisodeOperations():
            steps = self.backbone(self.frontend.normalise(features))
        heard = (
            own[: max(1, math.ceil(len(own) * len(clip) / self.length))]
            for own, clip in zip(steps, clips, strict=True)
        )
        return torch.stack([own.mean(0) for own in heard]).cpu().numpy()
