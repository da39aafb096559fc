"""Matching the file names and labels of one table with those of another, or with files."""

import unicodedata
from collections.abc import Iterable

from sedmeta.audio.decoding import AUDIO_SUFFIXES
from sedmeta.core.errors import SedmetaError, some_of, suggestion


def clip_id(name: str) -> str:
    """A file name without its audio suffix. Other dots stay: DESED's names are full of them."""
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
    stem, _, suffix = name.rpartition(".")
    return stem if f".{suffix.lower()}" in AUDIO_SUFFIXES else name


class ClipIndex:
    """Finds a name as it is or, if that is unambiguous, without its folders and letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self.exact = {name: index for index, name in enumerate(self.names)}
        self.loose: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            self.loose.setdefault(clip_id(name).rpartition("/")[2].casefold(), []).append(index)

    def find(self, name: str) -> int | None:
        if name in self.exact:
            return self.exact[name]
        wanted = f"/{clip_id(name)}"
        candidates = self.loose.get(wanted.rpartition("/")[2].casefold(), [])
        paths = {index: f"/{clip_id(self.names[index])}" for index in candidates}
        found = [index for index, path in paths.items() if path == wanted] or [
            index
            for index, path in paths.items()
            if path.casefold().endswith(wanted.casefold())
            or wanted.casefold().endswith(path.casefold())
        ]
        if len(found) > 1:
            raise SedmetaError(f"{name} could mean any of {some_of(self.names[i] for i in found)}.")
        return found[0] if found else None


def label_key(label: str) -> str:
    return label.casefold().replace(" ", "_")


def distinct_labels(labels: Iterable[str]) -> list[str]:
    """Sorted classes. Labels that differ only in letter case, or in a space for `_`, are one."""
    spellings: dict[str, str] = {}
    for label in labels:
        spellings.setdefault(label_key(label), label)
    return sorted(spellings.values())


def label_indices(labels: Iterable[str], classes: list[str], where: object) -> dict[str, int]:
    """The class of each label that the table `where` uses."""
    known = {label_key(name): index for index, name in enumerate(classes)}
    indices = {}
    for label in dict.fromkeys(labels):
        if label_key(label) not in known:
            what = f"the unknown label {label!r}" if label else "an event without a label"
            raise SedmetaError(
                f"{where} has {what}. The classes are {some_of(classes, 12)}."
                + suggestion(label, classes)
            )
        indices[label] = known[label_key(label)]
    return indices
