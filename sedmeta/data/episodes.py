"""N-way K-shot episodes from a corpus with one class per clip."""

import logging
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from sedmeta._utils.seeds import generator, run_seed
from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import MAX_CLIP_SECONDS
from sedmeta.core.batches import DataSummary, Episodes
from sedmeta.core.errors import require, require_at_least
from sedmeta.corpora.clips.layouts import Layout, read_clip_corpus
from sedmeta.corpora.clips.records import SupportClip, fingerprint
from sedmeta.corpora.clips.splits import ByClass, SplitRules, choose_seconds
from sedmeta.corpora.contents import contents_digest
from sedmeta.data.base import Batches, StepwiseDataModule
from sedmeta.data.episode_sampler import EpisodeSampler
from sedmeta.data.episode_split import Split
from sedmeta.data.episode_variation import Variation
from sedmeta.interface import FEW_SHOT, Listener
from sedmeta.ops.ranks import world_size

log = logging.getLogger(__name__)

_MAX_CLIPS_PER_TASK = 10_000
_EVALUATION_BATCH_CLIPS = 1000
_SAMPLE = 2048  # clips, for statistics


class EpisodeDataModule(StepwiseDataModule):
    """Episodes whose training, validation and test classes do not overlap.

    Args:
        root: The corpus.
        layout: How it lies on disk.
        seconds: Shorter clips are padded, and of longer ones the loudest part is used. By
            default the longest clip's length, up to 10 s.
        ways: Classes in a task.
        shots: Support clips of each class.
        queries: Query clips of each class.
        tasks: Tasks in a training step, on all devices together.
        steps_per_epoch: Steps between validations.
        validation_tasks: Tasks in a validation.
        test_tasks: Tasks in the test.
        validation_classes: Overrides the corpus's own split, or the automatic one.
        test_classes: Likewise.
        drop_small_classes: Leave out classes with too few clips for a task, and do not refuse them.
        separate_sources: Keep clips of one recording out of opposite sides of a task.
        augment_support: Where to add a speed-changed and a frame-dropped copy of each support
            clip. `test` includes validation.
        speed: Of the speed-changed copy.
        gaps: Number of gaps in the frame-dropped copy.
        gap_share: Length of a gap, as a share of the clip.
        time_shift: Roll each training clip in time by a random amount.
        filter_db: The range of FilterAugment on training clips.
        evaluation_seed: Fixes the validation and test tasks, whatever the run's seed.
        cache: Where features are kept. By default SEDMETA_CACHE, or the user's cache folder.
        crop: Train on this share of each clip, around a frame drawn by its energy.
        stretch: Change each training clip's tempo by a factor whose logarithm is within this.
        band_shift: Move each training clip up or down by as many as this many bands.
    """

    task = FEW_SHOT

    def __init__(
        self,
        root: Path,
        layout: Layout = "folders",
        seconds: float | None = None,
        ways: int = 5,
        shots: int = 1,
        queries: int = 1,
        tasks: int = 50,
        steps_per_epoch: int = 200,
        validation_tasks: int = 500,
        test_tasks: int = 10_000,
        validation_classes: list[str] | None = None,
        test_classes: list[str] | None = None,
        drop_small_classes: bool = False,
        separate_sources: bool = True,
        augment_support: Literal["none", "train", "test", "both"] = "none",
        speed: float = 1.1,
        gaps: int = 4,
        gap_share: float = 0.02,
        time_shift: bool = False,
        filter_db: float = 0.0,
        evaluation_seed: int = 0,
        cache: Path | None = None,
        crop: float = 1.0,
        stretch: float = 0.0,
        band_shift: int = 0,
    ) -> None:
        super().__init__(root, steps_per_epoch, cache)
        require_at_least(2, ways=ways)
        require_at_least(1, shots=shots, queries=queries, tasks=tasks)
        require_at_least(1, validation_tasks=validation_tasks, test_tasks=test_tasks)
        require_at_least(0, gaps=gaps, gap_share=gap_share, evaluation_seed=evaluation_seed)
        require(0.5 <= speed <= 2, f"speed must lie between 0.5 and 2, not {speed}.")
        require(
            seconds is None or 0.01 <= seconds <= MAX_CLIP_SECONDS,
            f"seconds must lie between 0.01 and {MAX_CLIP_SECONDS}, not {seconds}.",
        )
        require(
            ways * (shots + queries) <= _MAX_CLIPS_PER_TASK,
            f"A task may hold {_MAX_CLIPS_PER_TASK} clips at most. Lower ways, shots or queries.",
        )
        self.layout, self.seconds = layout, seconds
        self.ways, self.shots, self.queries = ways, shots, queries
        self.tasks = {"train": tasks, "validation": validation_tasks, "test": test_tasks}
        self.rules = SplitRules(
            ways, shots, queries, validation_classes, test_classes, drop_small_classes
        )
        self.separate_sources, self.augment_support = separate_sources, augment_support
        self.speed, self.gaps, self.gap_share = speed, gaps, gap_share
        self.vary = Variation(time_shift, filter_db, crop, stretch, band_shift)
        self.evaluation_seed = evaluation_seed
        self.splits: dict[str, Split] = {}

    def setup(self, stage: str) -> None:
        """Read every clip that the run will need, so that no fault waits for the test."""
        require(
            stage != "fit" or self.tasks["train"] >= world_size(),
            f"{world_size()} ranks cannot share {self.tasks['train']} tasks. "
            f"Use --data.tasks {world_size()} or more.",
        )
        super().setup(stage)

    def read(self, model: Listener, trained: DataSummary | None) -> None:
        """Find the clips, and split them."""
        corpus = read_clip_corpus(self.root, self.layout)
        for note in corpus.notes:
            log.info(note)
        self.by_split = self.rules.split(corpus, trained)
        self.clips = {split: list(chain(*own.values())) for split, own in self.by_split.items()}
        self.clip_seconds = choose_seconds(list(chain(*self.clips.values())), self.seconds, trained)
        self._summary: DataSummary | None = None

    def load(self) -> None:
        """Get the features of every clip, and of the speed-changed copies."""
        excerpts = {split: [clip.excerpt for clip in own] for split, own in self.clips.items()}
        features = self.load_features(excerpts, self.clip_seconds)
        augmented = {split: own for split, own in excerpts.items() if self._augments(split)}
        faster = self.load_features(augmented, self.clip_seconds, self.speed)
        self.splits = {
            split: Split(
                list(own), self.clips[split], self._sampler(own), features[split], faster.get(split)
            )
            for split, own in self.by_split.items()
        }
        sizes = (
            f"{k} {len(v.classes)} classes ({len(v.clips)} clips)" for k, v in self.splits.items()
        )
        log.info(f"Clips of {self.clip_seconds:g} s: {', '.join(sizes)}.")

    def _augments(self, split: str) -> bool:
        return self.augment_support in ("both", "train" if split == "train" else "test")

    def _sampler(self, by_class: ByClass) -> EpisodeSampler:
        sources = [[clip.source for clip in clips] for clips in by_class.values()]
        ways = min(self.ways, len(by_class))
        lent = any(isinstance(clips[0], SupportClip) for clips in by_class.values())
        return EpisodeSampler(sources, ways, self.shots, self.queries, self.separate_sources, lent)

    def summary(self) -> DataSummary:
        """The classes, the clips' length and the data's identity."""
        if self._summary is None:
            clips = list(chain(*self.clips.values()))
            self._summary = DataSummary(
                classes=self.class_names("train"),
                outputs=self.ways,
                seconds=self.clip_seconds,
                fingerprint=fingerprint([(clip.path, clip[1:]) for clip in clips]),
                validation_classes=self.class_names("validation"),
                contents=contents_digest(clip.path for clip in clips),
            )
        return self._summary

    def training_sample(self) -> Tensor:
        """Features `(clips, bands, frames)` of evenly spaced training clips."""
        return self.splits["train"].features.spread(_SAMPLE)

    def labelled_sample(self) -> tuple[Tensor, Tensor]:
        """The `training_sample`, and its classes `(clips,)`."""
        train = self.splits["train"]
        labels = torch.repeat_interleave(torch.from_numpy(train.sampler.sizes))
        return train.features.spread(_SAMPLE), labels[evenly_spaced(_SAMPLE, len(labels))]

    def class_names(self, split: str) -> list[str]:
        """What `Episodes.classes` counts through, in `train`, `validation` or `test`."""
        return list(self.by_split[split])

    def clip_paths(self, split: str) -> list[Path]:
        """What `Episodes.query_ids` counts through."""
        return [clip.path for clip in self.clips[split]]

    def training_batch(self, index: int) -> Episodes:
        """This rank's share of the run's batch of that number."""
        rng = generator("episodes", run_seed(), index)
        batch = self.splits["train"].episodes(
            self._draw("train", rng), self.gap_share, self.model.device
        )
        tasks = self.tasks["train"]
        support, query = (self.vary(side, rng, tasks) for side in (batch.support, batch.query))
        return batch._replace(support=support, query=query)

    def evaluation_batches(self, part: str) -> Batches:
        """The tasks of `validation` or `test`, which follow from `evaluation_seed` alone."""
        drawn = self._draw(part, generator(part, self.evaluation_seed))
        per_rank = -(-_EVALUATION_BATCH_CLIPS // (self.ways * (self.shots + self.queries)))
        size = per_rank * world_size()

        def batch(index: int) -> Episodes:
            own = [part[index * size : (index + 1) * size] for part in drawn]
            return self.splits[part].episodes(own, self.gap_share, self.model.device)

        return Batches(batch, -(-self.tasks[part] // size))

    def _draw(self, split: str, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        classes, support, query = self.splits[split].sampler.draw(rng, self.tasks[split])
        return classes, support, query, rng.random((*support.shape, self.gaps), np.float32)
