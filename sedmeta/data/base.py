"""What the data modules share: batches that are a function of the step alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from lightning import LightningDataModule, Trainer

from sedmeta.audio.decoding import Excerpt
from sedmeta.audio.frontend import FrontEnd
from sedmeta.audio.notices import gathering_notices
from sedmeta.core.batches import DataSummary
from sedmeta.core.errors import require, require_at_least
from sedmeta.core.module_config import RecordsArguments
from sedmeta.data.features import Features
from sedmeta.data.store import FeatureStore
from sedmeta.interface import Listener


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


class StepwiseDataModule(RecordsArguments, LightningDataModule):
    """Takes the front end from the method that the Trainer has been given."""

    def __init__(self, root: Path, steps_per_epoch: int, cache: Path | None) -> None:
        super().__init__()
        require_at_least(1, steps_per_epoch=steps_per_epoch)
        self.root = Path(root).expanduser()
        self.steps_per_epoch = steps_per_epoch
        self.cache = cache and Path(cache).expanduser()
        self._set_up_for: tuple[Listener, DataSummary] | None = None

    @property
    def model(self) -> Listener:
        """The method that the batches are for."""
        require(self.trainer, "Pass the data module to a Trainer, together with a method.")
        return cast(Listener, cast(Trainer, self.trainer).lightning_module)

    def read(self, model: Listener, trained: DataSummary | None) -> None:
        """Find and split the files: all of them, or only the test part for a `trained` model."""
        raise NotImplementedError

    def load(self) -> None:
        """Get the features of all that `read` found."""
        raise NotImplementedError

    def summary(self) -> DataSummary:
        """The classes, the clips' length and the data's identity."""
        raise NotImplementedError

    @gathering_notices()
    def setup(self, stage: str) -> None:
        """Read every clip that the run will need, so that no fault waits for the test."""
        trained = self.model.summary if stage in ("test", "predict") else None
        if trained and self._set_up_for == (self.model, trained):
            return
        self.read(self.model, trained)
        self.load()
        self._set_up_for = self.model, trained or self.summary()

    def load_features(
        self,
        parts: Mapping[str, Sequence[Excerpt]],
        seconds: float,
        speed: float = 1.0,
        frontend: FrontEnd | None = None,
    ) -> dict[str, Features]:
        """Of each part that has clips. They are read together, so one message names all faults."""
        parts = {name: own for name, own in parts.items() if own}
        if not parts:
            return {}
        device = self.trainer.strategy.root_device if self.trainer else "cpu"
        store = FeatureStore(frontend or self.model.frontend, seconds, speed, self.cache, device)
        features = store.load([excerpt for own in parts.values() for excerpt in own])
        return dict(zip(parts, features.split(list(map(len, parts.values()))), strict=True))

    def training_batch(self, index: int) -> Any:
        """The run's batch of that number, which depends on nothing else but the seed."""
        raise NotImplementedError

    def train_dataloader(self) -> Batches:
        """An epoch of `steps_per_epoch` optimiser steps, from where the method has got to."""

        def batch(index: int) -> Any:
            trainer = cast(Trainer, self.trainer)
            if getattr(trainer, "overfit_batches", 0):
                index %= int(trainer.num_training_batches)
            return self.training_batch(index)

        count = self.steps_per_epoch * self.model.accumulate
        return Batches(batch, count, lambda: self.model.batches_completed)

    def evaluation_batches(self, part: str) -> Batches:
        """The batches of `validation` or `test`."""
        raise NotImplementedError

    def val_dataloader(self) -> Batches:
        """The same batches every time."""
        return self.evaluation_batches("validation")

    def test_dataloader(self) -> Batches:
        """The same batches for every method and seed."""
        return self.evaluation_batches("test")

    def predict_dataloader(self) -> Batches:
        """The test batches."""
        return self.evaluation_batches("test")
