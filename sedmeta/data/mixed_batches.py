"""Training batches of strong, weak and unlabelled windows, each a function of the seed and step."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sedmeta._utils.seeds import generator, run_seed
from sedmeta.audio.augmentation import filter_gains, shift_frames
from sedmeta.audio.decoding import Excerpt
from sedmeta.audio.frontend import FrontEnd
from sedmeta.audio.overlays import laid_over
from sedmeta.core.batches import Clips, MixedClips
from sedmeta.corpora.detection.corpus import Recording
from sedmeta.corpora.detection.layouts import TRAINING_PARTS
from sedmeta.data.features import Features
from sedmeta.data.variation import Variation, own_draws, retimed
from sedmeta.ops.ranks import own_share

OVERHANG_SECONDS = 0.1  # many "10 s" clips are a little longer; that earns no second window
_OVERLAY_DB, _BACKGROUND_DB = (-8, 4), (-20, 0)
_WITH_BACKGROUND = 0.75  # of the strong clips


@dataclass(frozen=True)
class Window:
    """A stretch of a recording, as one clip of a batch."""

    recording: Recording
    excerpt: Excerpt
    events: list[tuple[int, float, float, float]]  # class, times within the window, confidence


def cut_into_windows(recording: Recording, seconds: float) -> list[Window]:
    """Consecutive windows that cover a recording, each with the events that reach into it."""
    count = max(1, math.ceil((recording.seconds - OVERHANG_SECONDS) / seconds))
    windows = [
        Window(recording, Excerpt(recording.path, n * seconds, (n + 1) * seconds), [])
        for n in range(count)
    ]
    for label, onset, offset, *soft in recording.events:
        confidence = soft[0] if soft else 1.0
        for window in windows[int(onset / seconds) : math.ceil(offset / seconds)]:
            start = window.excerpt.start
            window.events.append((label, onset - start, offset - start, confidence))
    return windows


@functools.lru_cache(maxsize=16)
def _shuffled(part: str, seed: int, epoch: int, count: int) -> np.ndarray:
    return generator(part, seed, epoch).permutation(count)


def windows_at(step: int, part: str, batch: int, count: int) -> np.ndarray:
    """A part's windows for one step. Each comes once before any comes again."""
    places = (divmod(position, count) for position in range(step * batch, (step + 1) * batch))
    return np.array(
        [_shuffled(part, run_seed(), epoch, count)[place] for epoch, place in places], int
    )


@dataclass(frozen=True)
class MixedBatches:
    """`features` and `embeddings` hold the windows of the three parts, one part after another."""

    windows: dict[str, list[Window]]
    sizes: dict[str, int]
    features: Features
    embeddings: Features | None
    frontend: FrontEnd
    classes: int
    steps: int
    step_seconds: float
    mixup: float
    mixup_alpha: float
    time_shift: float
    filter_db: float
    variation: Variation
    mixes: bool

    def batch(self, step: int, device: torch.device) -> MixedClips:
        """This rank's share of a step's windows, augmented. Targets are the labels' confidences."""
        batch, rng = self._blended(step, device), generator("variation", run_seed(), step)
        if self.variation.changes_clips or self.mixes:
            batch = self._varied(batch, step, rng)
        if not self.mixes:
            return batch
        count = self.sizes["unlabelled"]
        chosen = windows_at(step, "overlays", count, len(self.windows["strong"]))[own_share(count)]
        targets = _onto(device, self._targets("strong", chosen))
        overlays = self._take(chosen, device)._replace(frame_targets=targets)
        return batch._replace(
            overlays=self.variation.in_rooms(
                self.variation.varied(overlays, rng, count), rng, count
            ),
            overlay_decibels=own_draws(rng.uniform(*_OVERLAY_DB, count), targets),
        )

    def _take(self, rows: np.ndarray, device: torch.device) -> Clips:
        stores = (own for own in (self.features, self.embeddings) if own is not None)
        return Clips(*(store.take(rows, device).float() for store in stores))

    def _varied(self, batch: MixedClips, step: int, rng: np.random.Generator) -> MixedClips:
        first, last = len(batch.frame_targets), len(batch.frame_targets) + len(batch.clip_targets)
        strong = batch.clips(slice(first))._replace(frame_targets=batch.frame_targets)
        strong = self.variation.varied(strong, rng, batch.totals[0])
        strong = self.variation.in_rooms(strong, rng, batch.totals[0])
        parts = [
            self._with_backgrounds(strong, step, rng) if self.mixes else strong,
            # At a lower speed, a weak clip could lose the sound that it is tagged with.
            self.variation.pitched(batch.clips(slice(first, last)), rng, batch.totals[1]),
            self.variation.varied(batch.clips(slice(last, None)), rng, batch.totals[2]),
        ]
        return batch._replace(
            features=torch.cat([part.features for part in parts]),
            embeddings=torch.cat([part.embeddings for part in parts]),
            frame_targets=strong.frame_targets.contiguous(),
        )

    def _with_backgrounds(self, strong: Clips, step: int, rng: np.random.Generator) -> Clips:
        """Lulls of the unlabelled clips, which seldom hold events, under the strong ones."""
        count, available = self.sizes["strong"], len(self.windows["unlabelled"])
        chosen = windows_at(step, "backgrounds", count, available)[own_share(count)]
        sources = self._take(len(self.features) - available + chosen, strong.features.device)
        lulls = self.variation.pitched(self.variation.lulls(sources), rng, count)
        is_mixed = rng.random(count) < _WITH_BACKGROUND
        decibels = np.where(is_mixed, rng.uniform(*_BACKGROUND_DB, count), -np.inf)
        return laid_over(strong, lulls, own_draws(decibels, strong.features))

    def _blended(self, step: int, device: torch.device) -> MixedClips:
        rng = generator("augmentation", run_seed(), step)
        blends, share = rng.random() < self.mixup, rng.beta(self.mixup_alpha, self.mixup_alpha)
        rows, partner_rows, shifts, targets, first_row = [], [], [], [], 0
        for part in TRAINING_PARTS:
            size, own = self.sizes[part], own_share(self.sizes[part])
            chosen = windows_at(step, part, size, len(self.windows[part]))
            partners = rng.permutation(chosen)[own]
            shifts.append(
                np.round(rng.normal(0, self.time_shift / self.step_seconds, size)[own]).astype(int)
            )
            rows.append(first_row + chosen[own])
            if part != "unlabelled":
                targets.append(self._targets(part, chosen[own]))
                partner_rows.append(first_row + partners)
                if blends:
                    targets[-1] = share * targets[-1] + (1 - share) * self._targets(part, partners)
            first_row += len(self.windows[part])

        features, embeddings, _ = self._take(np.concatenate(rows), device)
        if blends:
            others, theirs, _ = self._take(np.concatenate(partner_rows), device)
            features[: len(others)] = self.frontend.mix(features[: len(others)], others, share)
            embeddings[: len(theirs)].lerp_(theirs, 1 - share)
        frame_targets, clip_targets = (
            _onto(device, values.astype(np.float32)) for values in targets
        )
        if self.time_shift:
            frames_per_step = round(features.shape[-1] / self.steps)
            later = _onto(device, np.concatenate(shifts))
            features = shift_frames(features, later * frames_per_step, self.steps * frames_per_step)
            embeddings = retimed(
                embeddings,
                lambda times: (times - later[:, None]) % self.steps,
                embeddings.shape[-1] / self.steps,
            )
            frame_targets = shift_frames(frame_targets.mT, _onto(device, shifts[0]), self.steps).mT
        strong, weak, unlabelled = self.sizes.values()
        return MixedClips(
            features,
            frame_targets.contiguous(),
            clip_targets,
            (strong, weak, unlabelled),
            self._gains(rng, device),
            embeddings,
        )

    def _gains(self, rng: np.random.Generator, device: torch.device) -> Tensor:
        if not self.filter_db:
            return torch.zeros(0, device=device)
        bands = self.features.shape[0]
        parts = (
            filter_gains(rng, 2 * n, bands, self.filter_db).reshape(2, n, bands)[:, own_share(n)]
            for n in self.sizes.values()
            if n
        )
        return _onto(device, np.concatenate(list(parts), 1)[..., None])

    def _targets(self, part: str, chosen: np.ndarray) -> np.ndarray:
        shape = (self.steps, self.classes) if part == "strong" else (self.classes,)
        targets = np.zeros((len(chosen), *shape), np.float32)
        for target, index in zip(targets, chosen, strict=True):
            window = self.windows[part][index]
            for tag in window.recording.tags if part == "weak" else ():
                label, confidence = (tag, 1.0) if isinstance(tag, int) else tag
                target[label] = confidence
            for label, onset, offset, confidence in window.events:
                first = max(0, round(onset / self.step_seconds))
                span = target[first : max(first + 1, round(offset / self.step_seconds)), label]
                np.maximum(span, confidence, out=span)
            target[..., window.recording.unlabelled_classes] = np.nan
        return targets


def _onto(device: torch.device, values: np.ndarray) -> Tensor:
    return torch.from_numpy(values).to(device, non_blocking=True)
