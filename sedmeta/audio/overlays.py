"""Laying one clip over another, in spectrograms `(clips, bands, frames)` of decibels."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from sedmeta.core.batches import Clips

_DB_PER_NAT = 10 / math.log(10)
_FLOORS_REMOVED = 4  # a noise's power strays this far above its low percentile
_RESIDUE = 1e-3  # of the power that is removed
_FRAMES_TO_A_FLOOR_SAMPLE = 4


def laid_over(base: Clips, added: Clips, decibels: Tensor, events_only: bool = False) -> Clips:
    """The sum of the two clips' power, at about the level of `base`.

    Args:
        base: The result has its targets.
        added: As many clips.
        decibels: `(clips,)`: the level of each added clip, against that of its base.
        events_only: Leave out the added clips' steady background, which would give them away.
    """
    below, above = ((own.features / _DB_PER_NAT).exp() for own in (base, added))
    ratio = (decibels.to(below) / _DB_PER_NAT).exp()[:, None, None]
    gain = ratio * below.mean((1, 2), keepdim=True) / above.mean((1, 2), keepdim=True)
    if events_only:
        ranked = above[..., ::_FRAMES_TO_A_FLOOR_SAMPLE].sort().values
        floor = ranked[..., ranked.shape[-1] // 7, None]
        above = torch.maximum(above - _FLOORS_REMOVED * floor, _RESIDUE * above)
    above = gain * above
    total, embeddings = below + above, base.embeddings
    if embeddings.numel():  # no encoder has heard the sum, so the louder clip's counts for more
        power = torch.stack([above.sum(1), total.sum(1)], 1)
        part, whole = F.adaptive_avg_pool1d(power, embeddings.shape[-1]).chunk(2, 1)
        embeddings = torch.lerp(embeddings, added.embeddings, (part / whole).to(embeddings))
    return base._replace(features=(total / (1 + ratio)).log() * _DB_PER_NAT, embeddings=embeddings)


def quietest_start(features: Tensor, frames: int) -> Tensor:
    """`(clips,)`: the first frame of each clip's quietest stretch of that length."""
    return F.avg_pool1d(features.mean(1, keepdim=True), frames, 1)[:, 0].argmin(1)
