"""Adding clips and echoes to spectrograms `(clips, bands, frames)` of decibels."""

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


def reverberated(features: Tensor, decay_frames: Tensor, gains: Tensor, taps: int) -> Tensor:
    """Each clip with a tail that dies away exponentially, at the same level overall.

    Args:
        features: `(clips, bands, frames)`.
        decay_frames: `(clips,)`: the time in which the tail falls by 60 dB.
        gains: `(clips,)`: the tail's power, against that of the direct sound.
        taps: The frames that it lasts at least.
    """
    power = (features / _DB_PER_NAT).exp()
    decay, gains = (-60 / _DB_PER_NAT / decay_frames).exp()[:, None, None], gains[:, None, None]
    tail = F.pad(power, (taps, 0), "replicate") * (1 - decay)
    for lag in (2**doubling for doubling in range((taps - 1).bit_length())):
        tail = tail + decay * F.pad(tail, (lag, -lag))
        decay = decay * decay
    return ((power + gains * tail[..., taps:]) / (1 + gains)).log() * _DB_PER_NAT


def quietest_start(features: Tensor, frames: int) -> Tensor:
    """`(clips,)`: the first frame of each clip's quietest stretch of that length."""
    return F.avg_pool1d(features.mean(1, keepdim=True), frames, 1)[:, 0].argmin(1)
