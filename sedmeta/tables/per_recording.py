"""Tables that each serve one recording and are named after it, alone or in a folder."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sedmeta.audio.decoding import is_hidden
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.tables.annotations import EventTable, Note, RateOf, count_note
from sedmeta.tables.delimited import table_text
from sedmeta.tables.events import NoEventTable, read_event_table
from sedmeta.tables.names import ClipIndex, has_audio_suffix, is_absolute, name_parts

TABLE_SUFFIXES = (".tsv", ".csv", ".txt")
_RAVENS = r"\.Table\.\d+\.selections"
_TOOLS = re.compile(rf"({_RAVENS}|\.BirdNET\.(selection\.table|results))$", re.IGNORECASE)
_TYPED = re.compile(r"[._ -](selections?|labels?|annotations?|marks)$", re.IGNORECASE)
# Folders that say what they hold, and not where it was recorded.
_KINDS = re.compile(
    r"(labels?|annotations?|(selection[_ ]?)?tables?|selections?|marks|raven|audacity|birdnet"
    r"|txt|csv|tsv|audio|wavs?|recordings|sounds)",
    re.IGNORECASE,
)
_NOT_TABLES = re.compile("readme|licen[cs]e|config|summary|params|duration|metadata", re.IGNORECASE)
_BIRDNETS_SUMS = ("birdnet_selectiontable", "birdnet_combinedtable", "birdnet_audacitylabels")


def find_tables(folder: Path) -> list[Path]:
    """The files at any depth below `folder` that may be tables, sorted. Links are followed once."""
    found, seen = list[Path](), set[str]()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        # A run that was saved among the recordings has tables of its own.
        is_wanted = real not in seen and not (seen and "run.json" in names)
        folders[:] = sorted(name for name in folders if is_wanted and not is_hidden(name))
        if is_wanted:
            tables = (name for name in names if name.lower().endswith(TABLE_SUFFIXES))
            found += [Path(parent, name) for name in tables if not is_hidden(name)]
        seen.add(real)
    return sorted(found)


def named_after(table: Path) -> list[str]:
    """The names that the table's recording may have, the likeliest first."""
    stem = _TOOLS.sub("", table.stem)
    names = [stem, _TYPED.sub("", stem)]
    if has_audio_suffix(stem):  # `detect` and `find` write OUT.RECORDING.txt
        names.append(stem.partition(".")[2] if stem.count(".") > 1 else stem)
    return list(dict.fromkeys(names))


def surely_named(table: Path) -> bool:
    """Whether a table's name can only be a recording's: a tool gave it, or it holds a suffix."""
    return bool(_TOOLS.search(table.stem)) or has_audio_suffix(table.stem)


def find_named(table: Path, recordings: ClipIndex, folder: str = "") -> int | None:
    """The position of the recording, within `folder`, that `table` is named after."""
    found = (recordings.find(folder + name) for name in named_after(table))
    return next((position for position in found if position is not None), None)


def audio_in(folder: Path) -> list[Path]:
    """The audio files directly in a folder."""
    names = sorted(os.listdir(folder)) if folder.is_dir() else []  # noqa: PTH208
    return [folder / name for name in names if has_audio_suffix(name) and not is_hidden(name)]


def names_a_recording(table: Path) -> bool:
    """Whether a table is `surely_named`, or named after audio that lies beside it."""
    beside = ClipIndex(path.name for path in audio_in(table.parent))
    return surely_named(table) or find_named(table, beside) is not None


def require_one_recording(table: EventTable) -> None:
    """Refuse to pool the rows of a table in which an unknown column may name recordings."""
    require(
        not table.may_name_files,
        f"{table.path} has no column filename, and {some_of(table.may_name_files)} may name the "
        "recordings. If so, name that column filename; if not, remove it.",
    )


def placed(table: EventTable, recordings: ClipIndex, note: Note) -> EventTable:
    """A table without file names, as that of the recording it is named after, or the only one."""
    if any(table.files) or not table.events:
        return table
    position = find_named(table.path, recordings)
    if position is None:
        require_one_recording(table)
        require(
            len(recordings.names) == 1
            and not (recordings.names[0] and names_a_recording(table.path)),
            f"{table.path} has no filename column, and is named after none of the recordings "
            f"({some_of(recordings.names, 3)}). Name it after its own, or add the column.",
        )
        if recordings.names[0]:
            note(f"{table.path} names no recording, so it is taken to mark {recordings.names[0]}.")
    return table.with_files({"": recordings.names[position or 0]})


def read_tables(source: Path, note: Note, recordings: ClipIndex | None = None) -> list[EventTable]:
    """One event table, or those of `read_table_folder`."""
    if source.is_dir():
        return read_table_folder(source, note, recordings)
    return [read_event_table(source)]


def read_table_folder(
    folder: Path, note: Note, recordings: ClipIndex | None = None, rate_of: RateOf | None = None
) -> list[EventTable]:
    """The event tables below `folder`, each with its recordings' names filled in.

    A table's subfolder is its recording's. Names are those of `recordings`, where one is found.
    """
    paths, passed_over = find_tables(folder), list[str]()
    if any(".birdnet." in path.name.lower() for path in paths):
        passed_over += [p.name for p in paths if p.stem.lower() in _BIRDNETS_SUMS]
        paths = [path for path in paths if path.name not in passed_over]
    tables = list(_read_each(folder, paths, recordings, rate_of, passed_over))
    count_note(
        note,
        folder,
        {f"files are passed over as tables ({some_of(passed_over, 3)})": len(passed_over)},
    )
    require(tables, f"{folder} holds no event tables.")
    marked_in: dict[object, Path] = {}
    for table in tables:
        for file in table.files:
            other = marked_in.setdefault(file if recordings else name_parts(file), table.path)
            # Raven numbers the tables of one sound. Any other pair may be a person's and a model's.
            require(
                other == table.path or all(re.search(_RAVENS, p.name) for p in (other, table.path)),
                f"{other} and {table.path} both mark {file}. Join them, or move one out.",
            )
    return tables


def _read_each(
    folder: Path,
    paths: list[Path],
    recordings: ClipIndex | None,
    rate_of: RateOf | None,
    passed_over: list[str],
) -> Iterator[EventTable]:
    known = recordings.names if recordings else []
    plain = ClipIndex(map(_without_kinds, known))

    for path in paths:
        place = _without_kinds(path.relative_to(folder).as_posix()).removesuffix(path.name)
        position = find_named(path, plain, place)
        own = place + _TYPED.sub("", named_after(path)[0]) if position is None else known[position]
        try:
            table = read_event_table(path, rate_of=functools.partial(_rate, rate_of, own))
        except SedmetaError as error:
            if position is not None or not _is_no_table(path, error):
                raise
            passed_over.append(path.name)
            continue
        if position is None and not any(table.files):
            if not table.events and not surely_named(path) and (known or _NOT_TABLES.search(own)):
                passed_over.append(path.name)
                continue
            require_one_recording(table)
        files = {file: _within(place, file, plain, known) for file in table.files if file}
        # The folder of a table that is named after its one file says more than a path in it.
        stems = set(map(name_parts, named_after(path)))
        if place and len(files) == 1 and name_parts(table.files[0])[-1:] in stems:
            files = {table.files[0]: own}
        yield table.with_files(files or {"": own})


def _rate(rate_of: RateOf | None, own: str, file: str) -> float | None:
    return rate_of(file or own) if rate_of else None


def _within(place: str, file: str, plain: ClipIndex, known: list[str]) -> str:
    """A name that a table gives, looked for in the table's own subfolder first."""
    near = file if is_absolute(file) or len(name_parts(file)) > 1 else place + file
    position = plain.find(_without_kinds(near))
    return near if position is None else known[position]


def _without_kinds(name: str) -> str:
    *folders, last = re.split(r"[/\\]", name)
    return "/".join([*(folder for folder in folders if not _KINDS.fullmatch(folder)), last])


def _is_no_table(path: Path, error: SedmetaError) -> bool:
    """Recorders and tools leave text files of their own, which must not hide a damaged table."""
    if surely_named(path):
        return False
    if _NOT_TABLES.search(path.stem):
        return True
    return isinstance(error, NoEventTable) and not re.search(
        r"(?m)(^|[\t,;])[\d.:]+[\t,;][\d.:]+", table_text(path)
    )
