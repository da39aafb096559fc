"""Which recording each marked event lies in."""

import filecmp
import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sedmeta.audio.decoding import find_audio, inspect_audio
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.tables import per_recording
from sedmeta.tables.annotations import EventTable, count_note, tell
from sedmeta.tables.events import read_event_table
from sedmeta.tables.names import ClipIndex, name_parts

log = logging.getLogger(__name__)


def read_marks(examples: Path, inputs: Sequence[Path]) -> tuple[EventTable, list[Path]]:
    """A table, or a folder of them, with each recording as its full path; and the tables read."""
    examples = Path(os.path.normpath(examples.absolute()))
    if examples.is_dir():
        return _read_folder(examples, inputs)
    place = _Places(examples, inputs)
    table = read_event_table(examples, rate_of=lambda file: inspect_audio(place.of(file)).rate)
    if table.events and not any(table.files) and place.named_after() is None:
        per_recording.require_one_recording(table)
        log.info(f"{examples.name} names no recording, so it is taken to mark {place.of('').name}.")
    marked = dict.fromkeys(event.file for event in table.events)
    paths = {file: str(place.of(file)) for file in marked}
    first: dict[str, str] = {}
    for file, path in paths.items():
        require(
            name_parts(first.setdefault(path, file)) == name_parts(file),
            f"{examples} names both {first[path]} and {file}, and only {path} is at hand.",
        )
    tell(log.info, examples, table.remarks)
    return table.with_files(paths), [examples]


def _read_folder(folder: Path, inputs: Sequence[Path]) -> tuple[EventTable, list[Path]]:
    """Audio within the folder comes before the inputs, as its tables lie beside it."""
    paths = {path.relative_to(folder).as_posix(): path for path in find_audio(folder)}
    stems = {name_parts(name)[-1] for name in paths}
    paths |= {p.as_posix(): p for p in inputs if name_parts(p.name)[-1] not in stems}
    index = ClipIndex(paths)

    def rate_of(file: str) -> int | None:
        position = index.find(file)
        return None if position is None else inspect_audio(paths[index.names[position]]).rate

    tables = per_recording.read_table_folder(folder, log.info, index, rate_of)
    table = EventTable.joined(folder, tables)
    absent = [file for file in table.files if file not in paths]
    require(
        len(absent) < len(table.files),
        f"{folder} marks {some_of(absent, 3)}, and that is neither in the audio nor there.",
    )
    what = f"marked recordings are not at hand, so their marks are left out ({some_of(absent, 3)})"
    count_note(log.info, folder, {what: len(absent)})
    tell(log.info, folder, table.remarks)
    table = replace(table, events=[event for event in table.events if event.file in paths])
    names = {file: str(_as_input(paths[file], inputs)) for file in table.files if file in paths}
    return table.with_files(names), [own.path for own in tables]


def _as_input(path: Path, inputs: Sequence[Path]) -> Path:
    """The input that is this file or a copy of it, so that its marks are not found again."""
    if path in inputs:
        return path
    alike = (own for own in inputs if own.name == path.name and own.is_file())
    return next((own for own in alike if filecmp.cmp(own, path, shallow=False)), path)


class _Places:
    """Finds the recordings of one table: beside it, among the inputs, or beside those."""

    def __init__(self, table: Path, inputs: Sequence[Path]) -> None:
        self.table, self.inputs, self.of = table, inputs, functools.cache(self._of)
        beside = per_recording.audio_in(table.parent)
        folders = dict.fromkeys(path.parent for path in inputs)
        self.groups = [
            (paths, ClipIndex(path.as_posix() for path in paths))
            for paths in (
                [path for path in inputs if path.parent == table.parent],
                beside,
                inputs,
                [path for folder in folders for path in per_recording.audio_in(folder)],
            )
        ]

    def named_after(self) -> Path | None:
        """The recording whose name the table's starts with."""
        for paths, index in self.groups:
            position = per_recording.find_named(self.table, index)
            if position is not None:
                return _as_input(paths[position], self.inputs)
        named = [path for path in self.inputs if self.table.name.startswith(f"{path.stem}.")]
        return named[0] if len(named) == 1 and not per_recording.surely_named(self.table) else None

    def _of(self, file: str) -> Path:
        """The recording that a row names, or for no name the table's own."""
        if not file:
            return self.named_after() or self._only_input()
        exact = Path(os.path.normpath(self.table.parent / file.replace("\\", "/")))
        if os.path.isfile(exact):  # noqa: PTH113  # Path's raises for a name that is too long
            return _as_input(exact, self.inputs)
        # The inputs come first, since they show whether the name's folders tell sites apart.
        for paths, index in (self.groups[2], self.groups[1]):
            if (position := index.find_all([file], self.table, log.info)[file]) is not None:
                return _as_input(paths[position], self.inputs)
        raise SedmetaError(
            f"{self.table} names {file}, which is neither in the audio nor beside the table."
        )

    def _only_input(self) -> Path:
        name = per_recording.named_after(self.table)[0]
        require(
            not per_recording.surely_named(self.table),
            f"{self.table} is named after the recording {name}, "
            "which is neither in the audio nor beside the table.",
        )
        require(
            len(self.inputs) == 1,
            f"{self.table} does not say which recording it marks "
            f"({some_of((path.name for path in self.inputs), 3)}). Name it after that one, as in "
            f"{self.inputs[0].stem}.txt, or add a filename column.",
        )
        return self.inputs[0]
