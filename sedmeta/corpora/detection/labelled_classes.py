"""Which classes each clip is labelled for, where a table marks only some of them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from sedmeta.core.errors import refuse_problems, require, some_of, suggestion
from sedmeta.core.events import Reference
from sedmeta.tables.annotations import Note, count_note
from sedmeta.tables.formats.tags import read_tags
from sedmeta.tables.names import ClipIndex, label_key
from sedmeta.tables.per_recording import TABLE_SUFFIXES
from sedmeta.tables.writing import write_table


def _beside(table: Path, suffix: str) -> Path:
    table = table.resolve() if table.name in ("", "..") else table
    return table.parent / f"{table.name if table.is_dir() else table.stem}_labelled_classes{suffix}"


def read_labelled_classes(
    table: Path,
    clips: Sequence[str],
    classes: list[str],
    marked: Iterable[tuple[int, int]],
    note: Note,
) -> np.ndarray | None:
    """The mask `(clips, classes)` that `TABLE_labelled_classes.tsv` gives, if there is one.

    Args:
        table: The table of labels, or the folder of them.
        clips: Their names. A row is for one clip or, ending in `*`, for all that start so. The
            closest row counts, and a clip without any is labelled for every class.
        classes: Their names.
        marked: The clip and class of each label, which the mask must not contradict.
        note: Takes what the user should know.
    """
    paths = [path for suffix in TABLE_SUFFIXES if (path := _beside(table, suffix)).is_file()]
    if not paths:
        return None
    require(len(paths) == 1, f"There are two lists of labelled classes: {some_of(paths)}.")
    path, keys = paths[0], np.array(list(map(label_key, classes)))
    rows, index, names = read_tags(path, note, classes), ClipIndex(clips), np.array(clips, str)
    labelled, unused = np.ones((len(clips), len(classes)), bool), []
    for name in sorted(rows, key=lambda name: (not name.endswith("*"), len(name))):
        if name.endswith("*"):
            own = np.flatnonzero(np.char.startswith(names, name[:-1].replace("\\", "/"))).tolist()
        else:
            own = [] if (clip := index.find(name)) is None else [clip]
        labelled[own] = np.isin(keys, list(map(label_key, rows[name])))
        unused += [] if own else [name]
    require(len(unused) < len(rows), f"{path} names none of the clips ({some_of(clips, 3)}).")
    unknown = sorted({tag for own in rows.values() for tag in own if label_key(tag) not in keys})
    hint = suggestion(unknown[0], classes) if unknown else ""
    refuse_problems(
        [f"{clips[c]}: {classes[k]}" for c, k in dict.fromkeys(marked) if not labelled[c, k]],
        f"{table} marks these classes, which {path} does not list for their clips:",
    )
    counts = {
        "clips are labelled for only some classes": int((~labelled.all(1)).sum()),
        f"rows are for no clip ({some_of(unused, 3)})": len(unused),
        f"classes have no events ({some_of(unknown, 3)}){'.' * bool(hint)}{hint}": len(unknown),
    }
    count_note(note, path, counts)
    return None if labelled.all() else labelled


def write_labelled_classes(table: Path, reference: Reference) -> None:
    """Write the reference's mask beside the `table` of its events, or remove an earlier one."""
    path = _beside(table, ".tsv")
    if reference.labelled is None:
        path.unlink(missing_ok=True)
        return
    lists = (",".join(np.array(reference.classes)[own]) for own in reference.labelled)
    write_table(path, [("filename", "event_labels"), *zip(reference.clips, lists, strict=True)])
