"""What the data modules share: batches that are a function of the step alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import LightningDataModule

from sedmeta.audio.decoding import Excerpt
from sedmeta.core.errors import require_at_least
from sedmeta.data.features import Features
from sedmeta.data.store import FeatureStore


class Batches:
    """A loader without workers: features are ready, and often on the device already."""

    def __init__(
        self, make: Callable[[int], Any], count: int, first: Callable[[], int] = lambda: 0
    ) -> None:
        self.make, self.count, self.first = make, count, first

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Any]:
        first = self.first()
        yield from map(self.make, range(first, first + self.count))


class StepwiseDataModule(LightningDataModule):
    """Takes the front end from the model that it is attached to."""

    def __init__(self, root: Path, steps_per_epoch: int, cache: Path | None) -> None:
        super().__init__()
        require_at_least(1, steps_per_epoch=steps_per_epoch)
        self.root = Path(root).expanduser()
        self.steps_per_epoch = steps_per_epoch
        self.cache = cache and Path(cache).expanduser()

    @property
    def model(self) -> Any:
        assert self.trainer is not None, "Pass the data module to a Trainer."
        return self.trainer.lightning_module

    @property
    def device(self) -> torch.device:
        return self.model.device

    def load_features(
        self, parts: Mapping[str, Sequence[Excerpt]], seconds: float, speed: float = 1.0
    ) -> dict[str, Features]:
        """Of each part that has clips. They are read together, so one message names all faults."""
        parts = {name: own for name, own in parts.items() if own}
        if not parts:
            return {}
        device = self.trainer.strategy.root_device if self.trainer else "cpu"
        store = FeatureStore(self.model.frontend, seconds, speed, self.cache, device)
        features = store.load([excerpt for own in parts.values() for excerpt in own])
        return dict(zip(parts, features.split(list(map(len, parts.values()))), strict=True))

    def training_batch(self, step: int) -> Any:
        raise NotImplementedError

    def train_dataloader(self) -> Batches:
        return Batches(self.training_batch, self.steps_per_epoch, lambda: self.model.global_step)
