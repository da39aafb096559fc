"""Records for corpora with one class per clip."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sedmeta.audio.decoding import Excerpt, file_seconds


class Clip(NamedTuple):
    """A file of one class, or the part of it between two times in seconds."""

    path: Path
    label: str
    source: str  # clips cut from one recording share it
    start: float = 0.0
    stop: float | None = None

    @property
    def excerpt(self) -> Excerpt:
        """Its audio."""
        return Excerpt(self.path, self.start, self.stop)


class SupportClip(Clip):
    """A training clip that validation tasks borrow as support, and never as a query."""


@dataclass(frozen=True)
class ClipCorpus:
    """Clips, and the classes that the corpus itself holds out, where it has a fixed split."""

    clips: list[Clip]
    validation_classes: list[str] | None = None
    test_classes: list[str] | None = None
    notes: list[str] = field(default_factory=list)

    def by_class(self) -> dict[str, list[Clip]]:
        """Classes and their clips in sorted order, whatever order a table lists them in."""
        grouped: dict[str, list[Clip]] = {}
        for clip in sorted(self.clips, key=lambda clip: (clip.label, clip.path.parts, clip.start)):
            grouped.setdefault(clip.label, []).append(clip)
        return grouped


def fingerprint(files: Sequence[tuple[Path, object]]) -> str:
    """A digest of names, sizes, labels and some content, which a copy elsewhere shares."""
    digest = hashlib.sha256()
    for path, labels in files:
        digest.update(repr((path.name, path.stat().st_size, labels)).encode())
    for path, _ in files[:: len(files) // 256 + 1]:
        with path.open("rb") as file:
            digest.update(file.read(2**16))
    return digest.hexdigest()[:16]


def clip_seconds(clips: Sequence[Clip]) -> list[float]:
    """Each clip's length, from its file's header."""
    paths = list(dict.fromkeys(clip.path for clip in clips if clip.stop is None))
    lengths = dict(zip(paths, file_seconds(paths), strict=True))
    return [(lengths[c.path] if c.stop is None else c.stop) - c.start for c in clips]
