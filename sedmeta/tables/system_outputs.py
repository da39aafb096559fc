"""Any detector's output on disk: an event table, tables by threshold, or frame scores."""

import io
import itertools
import re
import tarfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sedmeta._utils.files import atomic_write
from sedmeta.audio.decoding import is_hidden
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.core.events import Events, FrameScores, Reference
from sedmeta.tables.delimited import MAX_TABLE_BYTES, parse_table, read_table, table_text
from sedmeta.tables.events import FILE_HEADINGS, Annotation, read_event_table
from sedmeta.tables.names import ClipIndex, clip_id, label_indices
from sedmeta.tables.references import Note, as_events, count_note, restricted
from sedmeta.tables.writing import table_as_text

TABLE_SUFFIXES = (".tsv", ".csv", ".txt")
_FRAME_TIMES = {"onset": (), "offset": ()}


def find_tables(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in TABLE_SUFFIXES)
    return sorted(p for p in paths if not any(map(is_hidden, p.relative_to(folder).parts)))


def is_archive(path: Path) -> bool:
    return path.is_file() and bool(re.search(r"\.(tar(\.\w+)?|tgz)$", path.name))


def is_frame_scores(path: Path) -> bool:
    table = parse_table(path, table_text(path), _FRAME_TIMES, {"filename": FILE_HEADINGS})
    return table is not None and not {"filename", "event_label"} & set(table.columns)


def read_detections(
    path: Path, reference: Reference, note: Note, text: str | None = None, known_only: bool = False
) -> Events:
    table, clips = read_event_table(path, text), ClipIndex(reference.clips)
    if known_only:  # a model may know classes that this truth happens to lack
        table = replace(table, events=[e for e in table.events if e.label in reference.classes])
    unknown = [
        file for file in table.files if clips.find(file) is None and (file or len(clips.names) > 1)
    ]
    if unknown and len(unknown) == len(table.files):
        named = f"It names {some_of(unknown, 3)}" if any(unknown) else "It has no filename column"
        raise SedmetaError(
            f"{path} has none of the truth's clips ({some_of(reference.clips, 3)}). {named}."
        )
    count_note(note, path, {"clips are not in the truth, and are left out": len(unknown)})
    return as_events(table, clips, reference.classes, note, reference.durations)


def read_operating_points(source: Path, reference: Reference) -> dict[Path, Events]:
    """The event tables in a folder or tar archive, and in the archives within a folder."""
    archives = [source] if source.is_file() else sorted(filter(is_archive, source.iterdir()))
    on_disk = [] if source.is_file() else [(path, None) for path in find_tables(source)]
    tables = itertools.chain(on_disk, *map(_archived_tables, archives))
    return {path: read_detections(path, reference, lambda _: None, text) for path, text in tables}


def _archived_tables(archive: Path) -> Iterator[tuple[Path, str | None]]:
    unpacked = 0
    try:
        with tarfile.open(archive) as members:
            for member in members:
                unpacked += member.size
                require(
                    unpacked <= 4 * MAX_TABLE_BYTES, f"{archive} holds over 1 GB. Unpack it first."
                )
                path = archive / member.name.lstrip("/")
                if member.isfile() and path.suffix in TABLE_SUFFIXES and not is_hidden(path.name):
                    content = members.extractfile(member)
                    assert content is not None
                    yield path, io.TextIOWrapper(content, "utf-8-sig").read()
    except (tarfile.TarError, EOFError, UnicodeDecodeError) as error:
        raise SedmetaError(f"{archive} is not an archive of UTF-8 tables: {error}") from error


def threshold_in_name(path: Path) -> float | None:
    numbers = re.findall(r"\d+(?:\.\d+)?", path.stem)
    return float(numbers[-1]) if numbers else None


def read_score_table(path: Path) -> tuple[list[str], np.ndarray]:
    """The classes, and `(frames, 2 + classes)` with each frame's onset and offset first."""
    try:  # NumPy reads a table that a program wrote ten times as fast as the forgiving reader
        with path.open(encoding="utf-8-sig") as file, warnings.catch_warnings(action="ignore"):
            headings = (header := file.readline()).rstrip("\n").split("\t")
            if headings[:2] != list(_FRAME_TIMES) or re.search("[\"']", header):
                raise ValueError
            values = np.loadtxt(file, delimiter="\t", ndmin=2, comments=None)
        if values.shape[1] != len(headings) or not np.isfinite(values).all():
            raise ValueError
    except ValueError:
        table = read_table(path, _FRAME_TIMES)
        headings = [*_FRAME_TIMES, *(name for name in table.columns if name not in _FRAME_TIMES)]
        for name in headings:
            table.filled(name)
        values = np.array(table.numbers(*headings), float).T
    require(len(values), f"{path} has no frames.")
    onsets, offsets = values[:, 0], values[:, 1]
    require(
        (offsets > onsets).all() and np.allclose(onsets[1:], offsets[:-1], rtol=0, atol=1e-4),
        f"{path}: each frame must end after it starts, and start where the last one ends.",
    )
    return headings[2:], values


def read_frame_scores(
    folder: Path, reference: Reference, note: Note
) -> tuple[FrameScores, Reference]:
    """The scores in a table per clip, and the reference for the clips that have one."""
    clips, paths, tables = ClipIndex(reference.clips), find_tables(folder), {}
    for path in paths:
        clip = clips.find(path.relative_to(folder).with_suffix("").as_posix())
        if clip is not None:
            require(clip not in tables, f"{folder} has two tables for {reference.clips[clip]}.")
            tables[clip] = path
    require(
        tables,
        f"No table in {folder} is named after a clip of the truth ({some_of(reference.clips, 3)}).",
    )
    counts = {
        "clips of the truth have no scores, and are left out": len(reference.clips) - len(tables),
        "tables are for no clip of the truth": len(paths) - len(tables),
    }
    count_note(note, folder, counts)
    times, scores = [], []
    for _, path in sorted(tables.items()):
        labels, values = read_score_table(path)
        column = {label.casefold(): index for index, label in enumerate(labels, 2)}
        absent = [name for name in reference.classes if name.casefold() not in column]
        if absent:  # an unknown heading, if there is one, is the likelier cause
            label_indices(labels, reference.classes, path)
            raise SedmetaError(f"{path} has no column for {some_of(absent)}.")
        times.append(values[:, :2].copy())
        scores.append(values[:, [column[name.casefold()] for name in reference.classes]])
    count_note(
        note,
        folder,
        {
            "classes have no reference events, and are left out": len(labels)
            - len(reference.classes)
        },
    )
    lengths = np.array([len(frames) for frames in times])
    joined = np.empty((lengths.sum(), len(reference.classes)))
    for stop in np.cumsum(lengths)[::-1]:  # so that two whole copies never exist at once
        last = scores.pop()
        joined[stop - len(last) : stop] = last
    kept = np.isin(np.arange(len(reference.clips)), list(tables))
    onsets, offsets = np.concatenate(times).T
    return FrameScores(joined, onsets, offsets, lengths), restricted(reference, kept)


def write_frame_scores(
    folder: Path, scores: FrameScores, clips: Sequence[str], classes: Sequence[str]
) -> None:
    """A table per clip, as sed_scores_eval reads them."""
    header = table_as_text([[*_FRAME_TIMES, *classes]], "\t")
    row = "\t".join(["%.6f"] * 2 + ["%.9g"] * len(classes)) + "\n"  # nine digits keep a float32
    for clip, start, length in zip(clips, scores.starts, scores.lengths, strict=True):
        with atomic_write(folder / f"{clip_id(clip)}.tsv", durable=False) as file:
            file.write(header.encode())
            for first in range(start, start + length, 4096):
                frames = slice(first, min(first + 4096, start + length))
                values = np.column_stack(
                    [scores.onset[frames], scores.offset[frames], scores.values[frames]]
                )
                file.write((row * len(values) % tuple(values.ravel().tolist())).encode())


def as_annotations(
    events: Events, clips: Sequence[str], classes: Sequence[str], confidences: bool = False
) -> list[Annotation]:
    return [
        Annotation(
            clips[clip],
            onset,
            offset,
            classes[label],
            round(confidence, 6) if confidences else None,
        )
        for clip, label, onset, offset, confidence in events.in_order().rows()
    ]
