"""Matching the file names and labels of one table with those of another, or with files."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from sedmeta.audio.decoding import AUDIO_SUFFIXES
from sedmeta.core.errors import SedmetaError, some_of, suggestion
from sedmeta.tables.annotations import Note, count_note

Parts = tuple[str, ...]


def has_audio_suffix(name: str) -> bool:
    """Whether a name ends as an audio file's does."""
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def clip_id(name: str) -> str:
    """A file name without its audio suffix. Other dots stay: DESED's names are full of them."""
    name = unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
    return name.rpartition(".")[0] if has_audio_suffix(name) else name


def name_parts(name: str) -> Parts:
    """Folders and stem, as they are compared: without letter case, and with any kind of slash."""
    if not name.isascii():  # a name in Latin-1 on disk is spelt properly in a table
        name = re.sub("[\udca0-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), name)
    parts = map(str.strip, clip_id(name).casefold().split("/"))
    return tuple(part for part in parts if part not in ("", "."))


def is_absolute(name: str) -> bool:
    """Whether a path starts from a root, a drive or a parent folder, on any system."""
    return bool(re.match(r"[/\\]|[A-Za-z]:[/\\]|\.\.[/\\]|~/", name))


class ClipIndex:
    """Finds a name as it is or, if that is unambiguous, with other folders, suffix or case."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._exact = {name: index for index, name in enumerate(self.names)}

    @functools.cached_property
    def _parts(self) -> list[Parts]:
        return list(map(name_parts, self.names))

    @functools.cached_property
    def _ending_in(self) -> dict[Parts, list[int]]:
        tails: dict[Parts, list[int]] = {}
        for index, parts in enumerate(self._parts):
            for start in range(len(parts)):
                tails.setdefault(parts[start:], []).append(index)
        return tails

    @functools.cached_property
    def _folders(self) -> set[str]:
        return {folder for parts in self._parts for folder in parts[:-1]}

    def find(self, name: str) -> int | None:
        """The position of the name that shares the most folders with `name`, if any can be it."""
        if name in self._exact:
            return self._exact[name]
        parts = name_parts(name)
        for start in range(len(parts)):
            sharing = self._ending_in.get(parts[start:], [])
            found = [index for index in sharing if self._parts[index] == parts[start:]]
            if not found:
                found = [i for i in sharing if not start or self._was_moved(name, parts, start, i)]
            if len(found) > 1:
                same = [i for i in found if _spelt_alike(self.names[i], name)]
                found = same if len(same) == 1 else found
            if len(found) > 1:
                names = some_of(self.names[index] for index in found)
                raise SedmetaError(f"{name} could mean any of {names}. Give its folder.")
            if found:
                return found[0]
        return None

    def _was_moved(self, name: str, parts: Parts, start: int, index: int) -> bool:
        """Whether a name whose folders differ before `start` may be a copy on another computer.

        It is not if its folder is another of ours, or lies beside ours: that is another site.
        """
        own = self._parts[index][: start - len(parts)]
        beside = len(own) > 1 and start > 1 and own[-2] == parts[start - 2]
        elsewhere = parts[start - 1] in self._folders and parts[start - 1] not in own
        return is_absolute(name) and not (beside or elsewhere)

    def find_all(self, names: Iterable[str], where: object, note: Note) -> dict[str, int | None]:
        """`find` for each name in the table `where`. Two recordings never become one."""
        found = {name: self.find(name) for name in names}
        first: dict[int, str] = {}
        for name, index in found.items():
            other = name if index is None else first.setdefault(index, name)
            if other != name and name_parts(other) != name_parts(name):
                raise SedmetaError(
                    f"{where} names both {other} and {name}, and there is only one recording "
                    f"{self.names[index or 0]} for the two. Give each its folder, everywhere."
                )
        moved = [
            f"{name} as {self.names[index]}"
            for index, name in first.items()
            if name not in self._exact and not _one_ends_other(name_parts(name), self._parts[index])
        ]
        what = f"paths are matched by their ends, as their folders differ ({some_of(moved, 1)})"
        count_note(note, where, {what: len(moved)})
        return found


def _one_ends_other(one: Parts, other: Parts) -> bool:
    return one[-len(other) :] == other[-len(one) :]


def _spelt_alike(one: str, other: str) -> bool:
    """Of names that differ only in case or suffix, whether `other` is the end of `one`."""
    one, other = (f"/{unicodedata.normalize('NFC', n)}".replace("\\", "/") for n in (one, other))
    return one.endswith(other) or other.endswith(one) or clip_id(one) == other


@functools.lru_cache(maxsize=2**14)
def label_key(label: str) -> str:
    """What the spellings of one label share."""
    key = re.sub("[\0\u200b]", "", unicodedata.normalize("NFKC", label).casefold())
    return re.sub(r"\s+", "_", key.rstrip(".") or key).replace("\u2019", "'")


def distinct_labels(labels: Iterable[str]) -> list[str]:
    """Sorted classes. Labels that differ only in case, spacing or a last full stop are one."""
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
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
