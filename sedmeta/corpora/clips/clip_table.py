"""A user's own clips, with a table of each one's file and label."""

import os
from pathlib import Path

from sedmeta.audio.decoding import find_audio
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.corpora.clips.records import Clip, ClipCorpus
from sedmeta.tables.annotations import Note
from sedmeta.tables.columns import ColumnChoice, read_listing
from sedmeta.tables.names import ClipIndex, distinct_labels, label_indices
from sedmeta.tables.verdicts import only_right

EXPECTED = "a table labels.csv"


def _tables(root: Path) -> list[Path]:
    return sorted(p for p in root.iterdir() if p.name.lower() in ("labels.csv", "labels.tsv"))


def recognises(root: Path) -> bool:
    """By labels.csv or labels.tsv."""
    return bool(_tables(root))


def read(root: Path) -> ClipCorpus:
    """An optional column, `source`, names the recording that a clip was cut from."""
    path, *others = _tables(root)
    require(not others, f"{root} has two tables: {some_of([path, *others])}. Remove one.")
    notes = list[str]()
    table = only_right(read_listing(path, {"source": ()}), notes.append)
    choice = ColumnChoice(table, ["source"])
    names, labels = choice.listed_files(), choice.labels() or []
    require(labels or not names, f"{path} has no column label with labels in it.")
    if "" in labels:
        raise SedmetaError(f"{table.place(labels.index(''))}: the label is empty.")
    choice.tell(notes.append)
    classes = distinct_labels(labels)
    index, files = label_indices(labels, classes, path), _files(root, names, path, notes.append)
    rows = zip(names, labels, table.columns.get("source", names), strict=True)
    clips = [
        Clip(files[name], classes[index[label]], source or name) for name, label, source in rows
    ]
    return ClipCorpus(list(dict.fromkeys(clips)), notes=notes)


def _files(root: Path, names: list[str], table: Path, note: Note) -> dict[str, Path]:
    """A name may also lack its folder or suffix, or be a path on another computer."""
    files = {name: root / name.replace("\\", "/") for name in names}
    if not all(map(os.path.exists, files.values())):
        paths = find_audio(root)
        index = ClipIndex(path.relative_to(root).as_posix() for path in paths)
        for name, position in index.find_all(files, table, note).items():
            if position is not None and not files[name].exists():
                files[name] = paths[position]
    return files
