"""Augmentations. Each takes its random draws as an argument, so a batch is a function of a seed."""

import numpy as np
import torch
from torch import Tensor
from torchaudio.functional import speed


def change_speed(samples: np.ndarray, factor: float) -> np.ndarray:
    """Play `samples` `factor` times as fast, to the nearest hundredth."""
    # The filter bank grows with the reduced ratio: 1.0371 at a real sample rate takes 26 s.
    changed, _ = speed(torch.from_numpy(samples), 100, round(factor, 2) + 1e-9)
    return changed.numpy()


def drop_frames(features: Tensor, positions: Tensor, share: float) -> Tensor:
    """Replace gaps in each clip by its mean.

    Args:
        features: `(..., bands, frames)`.
        positions: `(..., gaps)`, from 0 (the first frames) to 1 (the last).
        share: The length of one gap, as a share of the clip.
    """
    frames = features.shape[-1]
    length = max(1, round(share * frames))
    starts = (positions * (frames - length + 1)).long()
    offsets = torch.arange(frames, device=features.device) - starts[..., None]
    dropped = ((offsets >= 0) & (offsets < length)).any(-2, keepdim=True)
    return torch.where(dropped, features.mean((-2, -1), keepdim=True), features)


def shift_frames(features: Tensor, shifts: Tensor, period: int) -> Tensor:
    """Roll each clip of `(clips, bands, frames)` later by its shift `(clips,)`.

    Only the first `period` frames take part: those that the network's steps cover.
    """
    frames = torch.arange(features.shape[-1], device=features.device)
    sources = ((frames - shifts[:, None]) % period).clamp(max=len(frames) - 1)
    return features.gather(2, sources[:, None].expand_as(features))


def filter_gains(rng: np.random.Generator, clips: int, bands: int, decibels: float) -> np.ndarray:
    """FilterAugment (Nam, Kim and Park, 2022): `(clips, bands)` of gains within `decibels`.

    Each clip's gain runs in straight lines through four to seven points across the bands.
    """
    points = rng.integers(4, 8)
    places = np.sort(rng.random((clips, points)))
    places[:, 0], places[:, -1] = 0, 1
    gains, offsets = rng.uniform(-decibels, decibels, places.shape), 2 * np.arange(clips)[:, None]
    return np.interp(
        np.linspace(0, 1, bands) + offsets, (places + offsets).ravel(), gains.ravel()
    ).astype(np.float32)
