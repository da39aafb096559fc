"""The classes that a user gives: by examples, by names, and as background."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sedmeta.core.errors import require, suggestion
from sedmeta.corpora.clips.layouts import read_clip_corpus
from sedmeta.corpora.clips.records import Clip
from sedmeta.corpora.clips.splits import ByClass
from sedmeta.inference.batch import Audio, gather_inputs
from sedmeta.tables.events import MAX_CLASSES

log = logging.getLogger(__name__)

NONE_OF_THESE = "none of these"


class Classes(NamedTuple):
    """What to tell apart."""

    examples: ByClass  # a class that has only a name has none, and comes after the others
    background: list[Clip]

    @property
    def with_background(self) -> ByClass:
        """The background, if there is any, as the last class."""
        return self.examples | ({NONE_OF_THESE: self.background} if self.background else {})


def in_words(label: str) -> str:
    """`Dog_Bark` as a text model knows it, `dog bark`."""
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFC", label).casefold())).strip()


def gather_classes(
    support: str | Path | None, labels: Sequence[str], background: Audio | None
) -> Classes:
    """The folders of `support`, then the `labels` that name none of them."""
    others = gather_inputs(background) if background is not None else []
    examples: ByClass = {}
    if support is not None:
        corpus = read_clip_corpus(Path(support).expanduser(), "folders")
        for note in corpus.notes:
            log.info(note)
        taken = {item.path.resolve() for item in others}  # its folder may lie among the classes'
        for name, clips in corpus.by_class().items():
            if own := [clip for clip in clips if not taken or clip.path.resolve() not in taken]:
                examples[name] = own
    folders = [in_words(name) for name in examples]
    words = [in_words(label) for label in labels]
    for label, phrase in zip(labels, words, strict=True):
        require(phrase, "A label is empty.")
        require(words.count(phrase) == 1, f"The label {label!r} is given twice.")
        require(
            not ("/" in label and Path(label).exists()),
            f"The label {label} is a path. Name the audio before --labels.",
        )
        if phrase not in folders:
            examples[label.strip()] = []
            if folders:
                log.info(
                    f"{label} has no examples, and goes by its name.{suggestion(phrase, folders)}"
                )
    least = 1 if others else 2
    require(
        least <= len(examples) <= MAX_CLASSES,
        f"{'--labels' if support is None else support} has {len(examples)} classes, and needs "
        f"{least} to {MAX_CLASSES}." + " One is enough with --background." * (len(examples) == 1),
    )
    require(
        not others or NONE_OF_THESE not in examples,
        f"The label {NONE_OF_THESE!r} is that of --background. Rename the class.",
    )
    return Classes(examples, [Clip(item.path, NONE_OF_THESE, item.name) for item in others])
