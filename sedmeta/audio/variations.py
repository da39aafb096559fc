"""Variations of spectrograms `(clips, bands, frames)` for few-shot training, by given draws."""

import math

import torch
from torch import Tensor

from sedmeta.core.errors import require

_DB_PER_NAT = 10 / math.log(10)


def require_fitting_shift(shift: int, bands: int) -> None:
    """Refuse a shift that would move a whole clip out of its bands."""
    require(shift < bands, f"A shift of {shift} bands would leave nothing of {bands}.")


def shift_bands(features: Tensor, shifts: Tensor) -> Tensor:
    """Move each clip up by its `shifts` `(clips,)`. The outermost band fills what is left empty."""
    bands = torch.arange(features.shape[1], device=features.device)
    sources = (bands - shifts[:, None]).clamp(0, len(bands) - 1)
    return features.gather(1, sources[..., None].expand_as(features))


def loud_frames(decibels: Tensor, quantiles: Tensor) -> Tensor:
    """`(clips,)`: the frame by which each clip has spent that share `(clips,)` of its energy."""
    energy = (decibels.float() / _DB_PER_NAT).flatten(1).softmax(1).view_as(decibels).sum(1)
    return (energy.cumsum(1)[:, :-1] < quantiles[:, None]).sum(1)


def windows(
    features: Tensor, anchors: Tensor, places: Tensor, speeds: Tensor, length: int
) -> Tensor:
    """`(clips, bands, length)` of each clip, which is taken to repeat.

    Args:
        features: `(clips, bands, frames)`.
        anchors: `(clips,)`: a frame that the window must hold.
        places: `(clips,)`: where in the window that frame lies.
        speeds: `(clips,)`: frames of the clip to one of the window.
        length: The window's frames.
    """
    offsets = torch.arange(length, device=features.device) - places[:, None]
    sources = (anchors[:, None] + (offsets * speeds[:, None]).round().long()) % features.shape[2]
    return features.gather(2, sources[:, None].expand(-1, features.shape[1], -1))
