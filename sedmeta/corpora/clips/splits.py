"""Which clips of a corpus train, validate and test."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from sedmeta.audio.copies import same_sounds
from sedmeta.core.errors import SedmetaError, refuse_problems, some_of
from sedmeta.corpora.clips.class_split import require_enough_classes, split_classes
from sedmeta.corpora.clips.records import Clip, ClipCorpus, SupportClip, clip_seconds
from sedmeta.corpora.clips.source_split import choose_held_out, recording_names
from sedmeta.tables.references import Note

if TYPE_CHECKING:  # it imports torch, which `check` does without
    from sedmeta.core.batches import DataSummary

log = logging.getLogger(__name__)

ByClass = dict[str, list[Clip]]
_LONGEST_AUTOMATIC_SECONDS = 10.0
_HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class SplitRules:
    """The fields are options of `EpisodeDataModule`."""

    ways: int
    shots: int
    queries: int
    validation_classes: list[str] | None = None
    test_classes: list[str] | None = None
    drop_small_classes: bool = False

    def split(
        self, corpus: ClipCorpus, trained: DataSummary | None = None, note: Note = log.info
    ) -> dict[str, ByClass]:
        """Each split's classes and their clips. For a `trained` model, the test split alone."""
        by_class = corpus.by_class()
        validation = self.validation_classes or corpus.validation_classes
        test = self.test_classes or corpus.test_classes
        if trained:
            test = test or _unseen(list(by_class), trained, note)
            if shared := sorted(set(test) & set(trained.classes)):
                note(f"The model trained on classes named like these: {some_of(shared)}.")
            classes = {"test": split_classes(by_class, self.ways, [], test)["test"]}
        else:
            classes = split_classes(by_class, self.ways, validation, test)
        splits = {split: {name: by_class[name] for name in own} for split, own in classes.items()}
        splits = _without_copies(splits, note)
        splits = {split: self._large_enough(own, note) for split, own in splits.items()}
        if not trained and not classes["validation"]:
            require_enough_classes({k: list(splits[k]) for k in ("train", "test")}, self.ways)
            splits |= self._hold_out_clips(splits["train"], note)
        require_enough_classes({split: list(own) for split, own in splits.items()}, self.ways)
        return splits

    def _large_enough(self, by_class: ByClass, note: Note) -> ByClass:
        needed = self.shots + self.queries
        small = [f"{name} has {len(own)}" for name, own in by_class.items() if len(own) < needed]
        if small and self.drop_small_classes:
            note(f"Left out, with fewer than {needed} clips: {some_of(small)}.")
        else:
            refuse_problems(
                small,
                f"Every class needs {needed} clips ({self.shots} support, {self.queries} query). "
                "Add clips, lower --data.shots, or use --data.drop_small_classes true:",
            )
        return {name: own for name, own in by_class.items() if len(own) >= needed}

    def _hold_out_clips(self, by_class: ByClass, note: Note) -> dict[str, ByClass]:
        """Validation from the training classes: whole tasks, or failing that their queries."""
        clips, needed = list(chain(*by_class.values())), self.shots + self.queries
        recording = recording_names(clips, same_sounds([clip.excerpt for clip in clips]))
        names = {label: [recording[clip] for clip in own] for label, own in by_class.items()}
        for least in (needed, self.queries):
            held = choose_held_out(names, _HELD_OUT_SHARE, least, keep=needed)
            spared = {k: [c for c in own if recording[c] in held] for k, own in by_class.items()}
            validation = {label: own for label, own in spared.items() if len(own) >= least}
            if len(validation) >= (self.ways if least == needed else 2):
                break
        else:
            raise SedmetaError(
                "No classes can be spared for validation, and no clips either. Add two classes, "
                f"or give each {needed + self.queries} clips or more from several recordings, "
                "or lower --data.ways."
            )
        held = {recording[clip] for own in validation.values() for clip in own}
        train = {k: [c for c in own if recording[c] not in held] for k, own in by_class.items()}
        count = len(clips) - sum(map(len, train.values()))
        note(f"No classes can be spared for validation, so {count} clips are held out of training.")
        if least < needed:
            note("They are too few for whole tasks, so they are queries to training clips.")
            validation = {
                label: [*(SupportClip(*clip) for clip in train[label][: self.shots]), *own]
                for label, own in validation.items()
            }
        return {"train": train, "validation": validation}


def _without_copies(splits: dict[str, ByClass], note: Note) -> dict[str, ByClass]:
    """A sound that is in several splits stays in the test, or else in validation."""
    placed = [(split, clip) for split, own in splits.items() for clip in chain(*own.values())]
    originals: dict[Clip, Clip] = {}
    for group in same_sounds([clip.excerpt for _, clip in placed], [split for split, _ in placed]):
        last, original = placed[group[-1]]
        originals |= {placed[index][1]: original for index in group if placed[index][0] != last}
    if not originals:
        return splits
    pairs = some_of((f"{copy.path} is {first.path}" for copy, first in originals.items()), 3)
    note(f"Left out, as the same sound also validates or tests ({len(originals)}): {pairs}.")
    return {
        split: {label: [c for c in clips if c not in originals] for label, clips in own.items()}
        for split, own in splits.items()
    }


def _unseen(classes: list[str], trained: DataSummary, note: Note) -> list[str]:
    seen = {*trained.classes, *trained.validation_classes}.intersection(classes)
    if seen:
        note(f"Not tested, as the model has met them: {some_of(sorted(seen))}.")
    return [name for name in classes if name not in seen]


def choose_seconds(
    clips: Sequence[Clip], asked: float | None, trained: DataSummary | None, note: Note = log.info
) -> float:
    """The length to which every clip is cut or padded. Those that it cuts are counted."""
    lengths = clip_seconds(list(dict.fromkeys(clips)))
    longest = min(math.ceil(10 * max(lengths)) / 10, _LONGEST_AUTOMATIC_SECONDS)
    seconds = asked or (trained.seconds if trained else longest)
    if cropped := sum(length > seconds + 1e-9 for length in lengths):
        note(f"{cropped} clips are cut to their loudest {seconds:g} s; see --data.seconds.")
    return seconds
