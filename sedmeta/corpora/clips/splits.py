"""Which clips of a corpus train, validate and test."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

from sedmeta.core.batches import DataSummary
from sedmeta.core.errors import refuse_problems, some_of
from sedmeta.corpora.clips.class_split import require_enough_classes, split_classes
from sedmeta.corpora.clips.records import Clip, ClipCorpus, clip_seconds

log = logging.getLogger(__name__)

ByClass = dict[str, list[Clip]]
_LONGEST_AUTOMATIC_SECONDS = 10.0


@dataclass(frozen=True)
class SplitRules:
    """The fields are options of `EpisodeDataModule`."""

    ways: int
    shots: int
    queries: int
    validation_classes: list[str] | None = None
    test_classes: list[str] | None = None
    drop_small_classes: bool = False

    def split(self, corpus: ClipCorpus, trained: DataSummary | None = None) -> dict[str, ByClass]:
        """Each split's classes and their clips. For a `trained` model, the test split alone."""
        by_class = corpus.by_class()
        validation = self.validation_classes or corpus.validation_classes
        test = self.test_classes or corpus.test_classes
        if trained:
            test = test or _unseen(list(by_class), trained)
            if shared := sorted(set(test) & set(trained.classes)):
                log.info(f"The model trained on classes named like these: {some_of(shared)}.")
            classes = {"test": split_classes(by_class, self.ways, [], test)["test"]}
        else:
            classes = split_classes(by_class, self.ways, validation, test)
        classes = {split: self._large_enough(names, by_class) for split, names in classes.items()}
        require_enough_classes(classes, self.ways)
        return {split: {name: by_class[name] for name in own} for split, own in classes.items()}

    def _large_enough(self, names: list[str], by_class: ByClass) -> list[str]:
        needed = self.shots + self.queries
        small = [
            f"{name} has {len(by_class[name])}" for name in names if len(by_class[name]) < needed
        ]
        if small and self.drop_small_classes:
            log.info(f"Left out, with fewer than {needed} clips: {some_of(small)}.")
        else:
            refuse_problems(
                small,
                f"Every class needs {needed} clips ({self.shots} support, {self.queries} query). "
                "Add clips, lower --data.shots, or use --data.drop_small_classes true:",
            )
        return [name for name in names if len(by_class[name]) >= needed]


def _unseen(classes: list[str], trained: DataSummary) -> list[str]:
    seen = {*trained.classes, *trained.validation_classes}.intersection(classes)
    if seen:
        log.info(f"Not tested, as the model has met them: {some_of(sorted(seen))}.")
    return [name for name in classes if name not in seen]


def choose_seconds(
    clips: Sequence[Clip], asked: float | None, trained: DataSummary | None
) -> float:
    """The length to which every clip is cut or padded."""
    if asked is not None:
        return asked
    lengths = clip_seconds(clips)
    longest = min(math.ceil(10 * max(lengths)) / 10, _LONGEST_AUTOMATIC_SECONDS)
    seconds = trained.seconds if trained else longest
    if cropped := sum(length > seconds for length in lengths):
        log.info(f"{cropped} clips are cut to their loudest {seconds:g} s; see --data.seconds.")
    return seconds
