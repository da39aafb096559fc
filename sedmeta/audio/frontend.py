"""Front ends: from a waveform to the features that are stored, and on to a network's input."""

import math
import warnings
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks
from torchaudio.transforms import Spectrogram

from sedmeta.core.errors import require, require_at_least
from sedmeta.core.module_config import RecordsArguments

_WINDOWS = {"hann": torch.hann_window, "hamming": torch.hamming_window}


def _span(indices: Tensor) -> slice:
    return slice(int(indices.min()), int(indices.max()) + 1)


class FrontEnd(RecordsArguments, nn.Module):
    """`forward` runs once per clip, for the feature store; `normalise` runs on every batch."""

    sample_rate: int
    frame_seconds: float

    def forward(self, waveform: Tensor) -> Tensor:
        """`(..., samples)` to `(..., bands, frames)`."""
        raise NotImplementedError

    def of_clip(self, waveform: Tensor, samples: int) -> Tensor:
        """The features `(bands, frames)` of one clip, padded with silence to `samples`."""
        return self(nn.functional.pad(waveform, (0, samples - len(waveform))))

    def of_clips(self, waveforms: Sequence[Tensor], samples: int) -> Tensor:
        """`of_clip` for several: `(clips, bands, frames)`."""
        return torch.stack([self.of_clip(waveform, samples) for waveform in waveforms])

    def calibrate(self, features: Tensor) -> None:
        """Take statistics from training features `(clips, bands, frames)`."""

    def normalise(self, features: Tensor) -> Tensor:
        """Stored features `(..., bands, frames)` as the network hears them."""
        return features

    def mix(self, first: Tensor, second: Tensor, share: float | Tensor) -> Tensor:
        """Features of a blend in which `first` has the given share."""
        return torch.lerp(second, first, share)


class LogMel(FrontEnd):
    """A mel spectrogram in decibels.

    Args:
        sample_rate: Every file is resampled to this rate.
        window: Samples in an analysis window.
        hop: Samples between frames.
        mels: Number of bands.
        window_shape: The taper.
        power: 2 sums power in each band, 1 magnitude.
        mel_scale: `slaney` also gives each filter unit area.
        floor_db: Quieter values are raised to this.
        ceiling_db: Louder values are lowered to this.
        standardise_waveform: Give each clip zero mean and unit variance first.
        scaling: `global` and `band` standardise by the training data; `minmax` maps each clip
            to the range 0 to 1.
    """

    filters: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        sample_rate: int = 16_000,
        window: int = 1024,
        hop: int = 512,
        mels: int = 128,
        window_shape: Literal["hann", "hamming"] = "hann",
        power: Literal[1, 2] = 2,
        mel_scale: Literal["slaney", "htk"] = "slaney",
        floor_db: float = -100.0,
        ceiling_db: float | None = None,
        standardise_waveform: bool = True,
        scaling: Literal["global", "band", "minmax"] = "global",
    ) -> None:
        super().__init__()
        require_at_least(1, sample_rate=sample_rate, window=window, hop=hop, mels=mels)
        self.sample_rate, self.frame_seconds = sample_rate, hop / sample_rate
        self.floor_db, self.ceiling_db = floor_db, ceiling_db
        self.standardise_waveform, self.scaling = standardise_waveform, scaling
        self.db_per_nat = 20 / power / math.log(10)
        self.spectrogram = Spectrogram(
            window,
            hop_length=hop,
            window_fn=_WINDOWS[window_shape],
            power=None,
            pad_mode="constant",
        )
        self.power = power
        norm = "slaney" if mel_scale == "slaney" else None
        with warnings.catch_warnings(action="ignore"):  # empty bands are refused below
            filters = melscale_fbanks(
                window // 2 + 1, 0, sample_rate / 2, mels, sample_rate, norm, mel_scale
            )
        require(
            filters.amax(0).all(),
            f"A window of {window} samples is too short for {mels} mels: some would be empty.",
        )
        # The filters are zero but near their diagonal, so blocks along it take a quarter the time.
        groups = torch.arange(mels).tensor_split(min(4, mels))
        self.blocks = [
            (_span(filters[:, group].any(1).nonzero()), _span(group)) for group in groups
        ]
        self.register_buffer("filters", filters, persistent=False)
        self.register_buffer("mean", torch.zeros(mels, 1))
        self.register_buffer("deviation", torch.ones(mels, 1))

    def forward(self, waveform: Tensor) -> Tensor:
        """`(..., samples)` to decibels `(..., mels, frames)`."""
        spectrum = self.spectrogram(waveform).mT
        # Several times quicker on a CPU than the modulus of complex numbers.
        energy = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)
        energy = energy if self.power == 2 else energy.sqrt_()
        mel = torch.cat(
            [energy[..., bins] @ self.filters[bins, bands] for bins, bands in self.blocks], -1
        )
        return mel.log_().mul_(self.db_per_nat).clamp_(self.floor_db, self.ceiling_db).mT

    def of_clip(self, waveform: Tensor, samples: int) -> Tensor:
        """The features `(mels, frames)` of one clip, padded with silence to `samples`."""
        return self.of_clips([waveform], samples)[0]

    def of_clips(self, waveforms: Sequence[Tensor], samples: int) -> Tensor:
        """`(clips, mels, frames)`. A clip is standardised before it is padded."""
        padded = waveforms[0].new_zeros(len(waveforms), samples)
        for row, waveform in zip(padded, waveforms, strict=True):
            own = row[: len(waveform)].copy_(waveform)
            if self.standardise_waveform and len(own):
                own -= own.mean()
                own *= (own @ own / len(own)).clamp(min=1e-12).rsqrt()
        return self(padded)

    def calibrate(self, features: Tensor) -> None:
        """Take the mean and deviation of training features `(clips, mels, frames)`."""
        moments = torch.zeros(2, len(self.mean), 1, dtype=torch.float64)
        for chunk in features.split(64):
            values = chunk.double()
            moments += torch.stack([values, values.square()]).mean(-1, keepdim=True).sum(1).cpu()
        moments /= len(features)
        mean, square = moments if self.scaling == "band" else moments.mean(1, keepdim=True)
        self.mean.copy_(mean)
        # Below 1 dB a band is as good as constant, and scaling it up would only amplify noise.
        self.deviation.copy_((square - mean.square()).clamp(min=1).sqrt())

    def normalise(self, features: Tensor) -> Tensor:
        """Apply the `scaling` to `(..., mels, frames)`."""
        if self.scaling != "minmax":
            return (features - self.mean) / self.deviation
        shifted = features - features.amin((-2, -1), keepdim=True)
        return shifted / shifted.amax((-2, -1), keepdim=True).clamp(min=1e-3)

    def mix(self, first: Tensor, second: Tensor, share: float | Tensor) -> Tensor:
        """Blend on the linear scale, and not in decibels."""
        linear = super().mix(
            (first / self.db_per_nat).exp(), (second / self.db_per_nat).exp(), share
        )
        return (linear.log() * self.db_per_nat).clamp(min=self.floor_db)
