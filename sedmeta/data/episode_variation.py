"""How the clips of training episodes are varied."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sedmeta.audio.augmentation import filter_gains, shift_frames
from sedmeta.audio.variations import loud_frames, require_fitting_shift, shift_bands, windows
from sedmeta.core.errors import require, require_at_least
from sedmeta.ops.ranks import own_share


@dataclass(frozen=True)
class Variation:
    """The options of `EpisodeDataModule` of the same names."""

    time_shift: bool
    filter_db: float
    crop: float
    stretch: float
    band_shift: int

    def __post_init__(self) -> None:
        require(
            0 < self.crop <= 1, f"crop is a share of the clip: above 0, up to 1, not {self.crop}."
        )
        require(0 <= self.stretch <= 1, f"stretch must lie between 0 and 1, not {self.stretch}.")
        require_at_least(0, band_shift=self.band_shift)

    def __call__(self, features: Tensor, rng: np.random.Generator, tasks: int) -> Tensor:
        """Vary this rank's `(tasks, clips, bands, frames)`, by draws for all ranks' `tasks`."""
        size, (bands, frames) = (tasks, features.shape[1]), features.shape[2:]

        def own(drawn: np.ndarray) -> Tensor:
            values = torch.from_numpy(drawn[own_share(tasks)]).flatten(0, 1)
            return values.to(features.device, non_blocking=True)

        clips = features.flatten(0, 1)
        if self.time_shift:
            clips = shift_frames(clips, own(rng.integers(frames, size=size)), frames)
        if self.crop < 1 or self.stretch:
            length = max(1, round(self.crop * frames))
            anchors = loud_frames(clips, own(rng.random(size, np.float32)))
            speeds = np.exp(rng.uniform(-self.stretch, self.stretch, size)).astype(np.float32)
            clips = windows(
                clips, anchors, own(rng.integers(length, size=size)), own(speeds), length
            )
        if self.band_shift:
            require_fitting_shift(reach := self.band_shift, bands)
            clips = shift_bands(clips, own(rng.integers(-reach, reach + 1, size)))
        if self.filter_db:
            gains = filter_gains(rng, size[0] * size[1], bands, self.filter_db)
            clips = clips + own(gains.reshape(*size, bands, 1))
        return clips.unflatten(0, features.shape[:2])
