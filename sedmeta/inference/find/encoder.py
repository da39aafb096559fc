"""A trained or pretrained network's opinion of each likely candidate."""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit, logit
from torch import nn

from sedmeta._utils.parallel import in_groups
from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import loudest_window, read_audio
from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.pretrained.frozen import HuggingFaceEmbeddings
from sedmeta.inference.find.examples import Mark, Track
from sedmeta.inference.find.finder import Finder, Found
from sedmeta.inference.find.judge import lead
from sedmeta.inference.find.likeness import CONTEXT, unit
from sedmeta.inference.loading import load_for
from sedmeta.models.base import Model
from sedmeta.ops.devices import choose_accelerator
from sedmeta.ops.tape import Tape
from sedmeta.ops.task_axis import EpisodeOperations

log = logging.getLogger(__name__)

_PRETRAINED_SECONDS = 5.0
_CLIPS_PER_PASS = 16
_MOST_NEGATIVES = 48
_WORTH_ENCODING = 0.2  # the least confidence of a candidate that the encoder hears
_WEIGHT = 2.0  # of the encoder's opinion, in the logit of a confidence
_MOST_LEAD = 0.4


class _Transposed(nn.Module):
    def forward(self, embeddings: torch.Tensor) -> torch.Tensor:
        return embeddings.mT


class Encoder:
    """A front end and a backbone that turn stretches of up to `seconds` into vectors."""

    def __init__(self, frontend: FrontEnd, backbone: nn.Module, seconds: float) -> None:
        self.device = torch.device(choose_accelerator())
        self.frontend = frontend.to(self.device, torch.float32).eval()
        self.backbone = backbone.to(self.device, torch.float32).eval()
        self.length = round(seconds * frontend.sample_rate)
        self.slowing, self.statistics = 1.0, Tape()

    @classmethod
    def of_run(cls, run: str | Path, allow: Collection[str]) -> Encoder:
        """The trained backbone of a run folder or checkpoint."""
        model = load_for(Model, run, allow)
        assert model.summary is not None
        return cls(model.frontend, model.trained_backbone, model.summary.seconds)

    @classmethod
    def pretrained(cls, name: str) -> Encoder:
        """A Hugging Face encoder, by its name or folder."""
        return cls(HuggingFaceEmbeddings(name, pooled=True), _Transposed(), _PRETRAINED_SECONDS)

    def opinion(
        self, examples: Sequence[Mark], negatives: Sequence[Mark], high_hz: float
    ) -> SecondOpinion | None:
        """For a search that reaches up to `high_hz`. It takes some negatives to compare with."""
        if not negatives:
            log.warning("The encoder is not used: no other sound lies between the marks.")
            return None
        marks = [*examples, *negatives[:_MOST_NEGATIVES]]
        return SecondOpinion(self._fitted_to(high_hz, marks), marks, len(examples))

    def _fitted_to(self, high_hz: float, sample: Sequence[Mark]) -> Encoder:
        """One that hears up to `high_hz`. MAML's batch norm takes its statistics from `sample`."""
        fitted = Encoder(self.frontend, self.backbone, self.length / self.frontend.sample_rate)
        fitted.slowing = max(1.0, 2 * high_hz / self.frontend.sample_rate)
        if fitted.slowing > 1:
            log.info(
                f"The search reaches {high_hz / 1000:.1f} kHz, above the encoder's band, "
                f"so it hears the calls {fitted.slowing:.1f} times slower."
            )
        with fitted.statistics.recording():
            fitted._embed(sample[evenly_spaced(2 * _CLIPS_PER_PASS, len(sample))])
        return fitted

    def __call__(self, stretches: Sequence[Mark]) -> np.ndarray:
        """`(stretches, width)`."""
        vectors = []
        for start in range(0, len(stretches), _CLIPS_PER_PASS):
            with self.statistics.replaying():
                vectors.append(self._embed(stretches[start : start + _CLIPS_PER_PASS]))
        return np.concatenate(vectors)

    @torch.no_grad()
    def _embed(self, stretches: Sequence[Mark]) -> np.ndarray:
        rate, clips = round(self.frontend.sample_rate * self.slowing), []
        for (path, channel), onset, offset, *_ in stretches:
            margin = CONTEXT * (offset - onset)
            samples = read_audio(path, rate, max(0, onset - margin), offset + margin, channel)
            clips.append(loudest_window(samples, self.length))
        waveforms = [torch.from_numpy(clip).to(self.device) for clip in clips]
        features = self.frontend.of_clips(waveforms, self.length)
        with EpisodeOperations():
            steps = self.backbone(self.frontend.normalise(features))
        heard = (
            own[: max(1, math.ceil(len(own) * len(clip) / self.length))]
            for own, clip in zip(steps, clips, strict=True)
        )
        return torch.stack([own.mean(0) for own in heard]).cpu().numpy()


class SecondOpinion:
    """Moves a confidence by whether an example or a negative is nearer, as the encoder hears it."""

    def __init__(self, encoder: Encoder, marks: Sequence[Mark], examples: int) -> None:
        """Of the `marks`, the first are the examples and the rest negatives."""
        embeddings = encoder(marks)
        self.encoder, self.centre = encoder, embeddings.mean(0)
        self.examples, self.negatives = np.split(unit(embeddings - self.centre), [examples])

    def find(self, finder: Finder, track: Track, threshold: float) -> Iterator[Found]:
        """As `finder.find`."""
        likely = finder.find(track, min(threshold, _WORTH_ENCODING))
        for group in in_groups(likely, _CLIPS_PER_PASS):
            marks, before = zip(*group, strict=True)
            heard = unit(self.encoder(marks) - self.centre)
            opinion = lead(heard, self.examples, self.negatives).clip(None, _MOST_LEAD)
            after = expit(logit(before) + _WEIGHT * opinion).tolist()
            yield from (
                own for own in map(Found, marks, after, strict=True) if own.confidence > threshold
            )
