"""Augmentations that move a clip's sound in time or pitch, with its targets and embeddings."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sedmeta.audio.overlays import quietest_start, reverberated
from sedmeta.audio.variations import shift_bands
from sedmeta.core.batches import Clips
from sedmeta.ops.ranks import own_share

_LULL = 0.2  # of a clip
_IN_A_ROOM, _TAIL_DB = 0.7, (-12, 0)  # a share of the clips, and the level of their echoes

# From times `(1, count)` in the new clips, to those `(clips, count)` in the old. Both are in steps.
Source = Callable[[Tensor], Tensor]


def own_draws(values: np.ndarray, like: Tensor) -> Tensor:
    """This rank's share of `values`, drawn for all ranks' clips, on the device of `like`."""
    own = values[own_share(len(values))].astype(np.float32)
    return torch.from_numpy(own).to(like.device, non_blocking=True)


def retimed(values: Tensor, source: Source, per_step: float) -> Tensor:
    """`(clips, rows, count)`, of which `per_step` make a step, each from its nearest source."""
    if not values.numel():
        return values
    count = values.shape[-1]
    times = (torch.arange(count, device=values.device)[None] + 0.5) / per_step
    places = (source(times) * per_step).long().clamp(max=count - 1)
    return values.gather(2, places[:, None].expand_as(values))


@dataclass(frozen=True)
class Variation:
    """The options are those of `DetectionDataModule`. Clips have `steps` steps."""

    band_shift: int
    stretch: float
    steps: int
    reverberation_frames: float = 0.0

    @property
    def changes_clips(self) -> bool:
        """Whether any of the options is on."""
        return bool(self.band_shift or self.stretch or self.reverberation_frames)

    def pitched(self, clips: Clips, rng: np.random.Generator, total: int) -> Clips:
        """Each of this rank's share of `total` clips, some bands higher or lower."""
        if not self.band_shift:
            return clips
        drawn = rng.integers(-self.band_shift, self.band_shift + 1, total)
        shifts = own_draws(-drawn, clips.features).long()
        return clips._replace(features=shift_bands(clips.features, shifts))

    def varied(self, clips: Clips, rng: np.random.Generator, total: int) -> Clips:
        """`pitched`, and played as a loop at another speed from any point."""
        clips = self.pitched(clips, rng, total)
        if not self.stretch:
            return clips
        speeds = own_draws((1 + self.stretch) ** rng.uniform(-1, 1, (total, 1)), clips.features)
        starts = own_draws(rng.uniform(0, self.steps, (total, 1)), clips.features)
        return self._retimed(clips, lambda times: (starts + speeds * times) % self.steps)

    def in_rooms(self, clips: Clips, rng: np.random.Generator, total: int) -> Clips:
        """Most of them with echoes, which the targets leave out."""
        if not (longest := self.reverberation_frames):
            return clips
        gains = 10 ** (rng.uniform(*_TAIL_DB, total) / 10) * (rng.random(total) < _IN_A_ROOM)
        drawn = rng.uniform(longest / 8, longest, total), gains
        decays, levels = (own_draws(values, clips.features) for values in drawn)
        heard = reverberated(clips.features, decays, levels, math.ceil(longest))
        return clips._replace(features=heard)

    def lulls(self, clips: Clips) -> Clips:
        """Each clip's quietest stretch, played back and forth to fill it."""
        frames = clips.features.shape[-1]
        length = _LULL * self.steps
        first = quietest_start(clips.features, max(1, round(_LULL * frames)))
        starts = first[:, None] * (self.steps / frames)
        return self._retimed(clips, lambda times: starts + (times % (2 * length) - length).abs())

    def _retimed(self, clips: Clips, source: Source) -> Clips:
        features, embeddings, targets = clips
        return Clips(
            retimed(features, source, round(features.shape[-1] / self.steps)),
            retimed(embeddings, source, embeddings.shape[-1] / self.steps),
            retimed(targets.mT, source, 1).mT if targets.numel() else targets,
        )
