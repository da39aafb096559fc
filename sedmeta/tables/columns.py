"""Which columns hold the file and the label, where a table has several that might, or none."""

import re
from collections.abc import Iterable
from pathlib import Path

from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.tables.annotations import Note, tell
from sedmeta.tables.cells import is_number
from sedmeta.tables.delimited import Columns, Table, heading_key, read_table
from sedmeta.tables.names import has_audio_suffix, name_parts

# Each list is in order of preference.
FILE_HEADINGS = (
    "filename", "file", "audio file", "Audiofilename", "Begin File", "Begin Path", "recording",
    "sound file", "sound.files", "file path", "path", "audio path", "wav file", "fname", "clip",
    "audio", "wav", "file id", "clip id", "clip name", "recording id", "recording name",
)  # fmt: skip
LABEL_HEADINGS = (
    "event_label", "label", "class", "event", "category", "Annotation", "Species", "Call type",
    "tag", "Common name", "Scientific name", "Species code", "labels", "class name", "class label",
    "species name", "sound class", "sound event", "event type", "sound type",
)  # fmt: skip
CONFIDENCE_HEADINGS = ("score", "probability", "conf", "prob")

_DECISIVE = {"eventlabel", "label"}
_FINER = {"calltype", "tag", "eventtype", "soundtype"}  # beside a species, they only add detail
_SPECIES_NAMES = {"commonname", "scientificname", "speciescode"}
_FOLDERS = {"folder", "subfolder", "directory", "dir", "site", "station", "recorder", "deployment"}
_NOTES = re.compile("(note|comment|remark)s?")
_BOOKKEEPING = re.compile(r"id|index|no|nr|row|unnamed\d*|selection|selec|annotator|observer|date")
_FILE_WORDS = re.compile("(?<!pro)file|path|wav$")


class ColumnChoice:
    """Hands out a table's columns, and keeps track of those that nothing has read."""

    def __init__(self, table: Table, read: Iterable[str]) -> None:
        self.table, self._remarks = table, list[str]()
        self.synonyms: dict[str, list[str]] = {}
        read = set(read)
        self.unread = [name for name in table.columns if name not in read and any(table[name])]

    def pass_over(self, names: Iterable[str]) -> None:
        """Columns that are read elsewhere, or that the format defines and nothing needs."""
        names = set(names)
        self.unread = [name for name in self.unread if name not in names]

    def take(self, name: str) -> list[str]:
        """A column's cells. It then counts as read."""
        self.pass_over([name])
        return self.table[name]

    def remarks(self) -> list[str]:
        """What the user should know of the choice."""
        unread = some_of(map(self.table.heading, self.unread), 12)
        return self._remarks + ([f"these columns are not read: {unread}"] if unread else [])

    def tell(self, note: Note) -> None:
        """Pass the remarks on to the user."""
        tell(note, self.table.path, self.remarks())

    def known(self, headings: Iterable[str]) -> list[str]:
        """The unread columns that have one of `headings`, in that order."""
        by_key = {heading_key(self.table.heading(name)): name for name in reversed(self.unread)}
        return [by_key[key] for key in map(heading_key, headings) if key in by_key]

    def _key(self, name: str) -> str:
        return heading_key(self.table.heading(name))

    def files(self) -> list[str] | None:
        """Each row's recording, with as much of its path as the table gives."""
        known = self.known(FILE_HEADINGS)
        # `recording` or `file id` may only number what another column names.
        named = [n for n in known if has_audio_suffix(self.table[n][0])] or known
        named = named or [name for name in self.unread if self._looks_like_files(name)]
        if not named:
            return None
        column = named[0]
        if not known:
            self._remarks.append(f"the recordings are those in the column {column}")
        for other in self.unread:
            if other != column and (other in named or _FILE_WORDS.search(self._key(other))):
                pairs = set(zip(self.table[column], self.table[other], strict=True))
                if all(_is_path_of(name, path) for name, path in pairs):
                    self.pass_over([column])
                    column = other
        cells = self.take(column)
        if "" in cells:
            raise SedmetaError(f"{self.table.place(cells.index(''))}: the filename is empty.")
        return self._within_folders(cells)

    def listed_files(self) -> list[str]:
        """`files`, for a table that must name them."""
        files = self.files()
        require(files or not self.table.lines, f"{self.table.path} has no column filename.")
        return files or []

    def _looks_like_files(self, name: str) -> bool:
        first = next(filter(None, self.table[name]))
        return has_audio_suffix(first) or bool(
            _FILE_WORDS.search(self._key(name)) and not is_number(first)
        )

    def _within_folders(self, files: list[str]) -> list[str]:
        """Recorders at several sites write the same names."""
        for name in [name for name in self.unread if self._key(name) in _FOLDERS]:
            if len(set(zip(self.table[name], files, strict=True))) > len(set(files)):
                self._remarks.append(f"file names repeat, so each is taken within its {name}")
                folders = zip(self.table.filled(name), files, strict=True)
                self.pass_over([name])
                return [f"{folder}/{file}" for folder, file in folders]
        return files

    def labels(self, any_lone_column: bool = False) -> list[str] | None:
        """Each row's label. Where the table leaves in doubt which column that is, it is refused."""
        known = self.known(LABEL_HEADINGS)
        if not known:
            return self._unfamiliar_labels(any_lone_column)
        column, *others = known
        cells, rivals = self.take(column), []
        for other in others:
            pairs = set(zip(cells, self.table[other], strict=True))
            keys = {self._key(column), self._key(other)}
            if keys <= _SPECIES_NAMES or len(pairs) == len(set(cells)) == len({*self.table[other]}):
                for label, name in sorted(pairs):
                    self.synonyms.setdefault(label, []).append(name)
                self.pass_over([other] if keys <= _SPECIES_NAMES else [])
            elif self._key(column) not in _DECISIVE and self._key(other) not in _FINER:
                rivals.append(other)
        self._require_one([column, *rivals])
        if set(others) & set(self.unread):
            self._remarks.append(f"the labels are those in the column {self.table.heading(column)}")
        return cells

    def _unfamiliar_labels(self, any_lone_column: bool) -> list[str] | None:
        free = [name for name in self.unread if self._may_identify(name)]
        # Notes may be labels where every row has one, and no other column may be.
        notes = [n for n in self.unread if _NOTES.fullmatch(self._key(n)) and all(self.table[n])]
        if not (free or notes):
            return None
        self._require_one(free or notes, refuse_one=not (free and any_lone_column))
        self._remarks.append(f"the labels are those in the column {free[0]}")
        return self.take(free[0])

    def _require_one(self, candidates: list[str], refuse_one: bool = False) -> None:
        names = some_of(map(self.table.heading, candidates))
        require(
            len(candidates) == 1 and not refuse_one,
            f"{self.table.path}: {'any of' if candidates[1:] else 'the column'} {names} may hold "
            "the labels. Name the one that does event_label, or remove those that do not.",
        )

    def _may_identify(self, name: str) -> bool:
        """Whether a column may name a class or a recording: it is no measurement, count or note."""
        key, cells = self._key(name), set(self.table[name]) - {""}
        if _NOTES.fullmatch(key) or (_BOOKKEEPING.fullmatch(key) and self._counts_rows(name)):
            return False
        return all(map(str.isdigit, cells)) or not all(map(is_number, cells))

    def _counts_rows(self, name: str) -> bool:
        cells = self.table[name]
        return self._key(name) != "id" or len(set(cells)) == len(cells)

    def may_name_files(self) -> list[str]:
        """The unread columns that might tell recordings apart."""
        return [
            name
            for name in self.unread
            if all(self.table[name]) and len(set(self.table[name])) > 1 and self._may_identify(name)
        ]


def read_listing(path: Path, optional: Columns) -> Table:
    """A table with a row for each file."""
    return read_table(path, {"filename": FILE_HEADINGS}, {**optional, "verdict": ()})


def _is_path_of(name: str, path: str) -> bool:
    own, whole = name_parts(name), name_parts(path)
    return len(whole) > len(own) and whole[-len(own) :] == own
