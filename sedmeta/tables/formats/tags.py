"""Weak labels: the classes that are heard somewhere in each file."""

import re
from collections.abc import Collection
from pathlib import Path

from sedmeta.core.errors import require
from sedmeta.tables.annotations import Note
from sedmeta.tables.columns import CONFIDENCE_HEADINGS, LABEL_HEADINGS, ColumnChoice, read_listing
from sedmeta.tables.delimited import heading_key
from sedmeta.tables.names import label_key
from sedmeta.tables.references import as_probabilities
from sedmeta.tables.verdicts import only_right

Tags = dict[str, dict[str, float]]
"""For each file, each label's confidence."""

_LISTS = ("event_labels", "labels", "tags", "classes")


def read_tags(path: Path, note: Note, classes: Collection[str] = ()) -> Tags:
    """A file may have one row with all its labels, a column for each, or a row for each.

    A comma separates labels, except within one of `classes`.
    """
    table = read_listing(path, {"event_labels": _LISTS, "confidence": CONFIDENCE_HEADINGS})
    table = only_right(table, note)
    choice = ColumnChoice(table, ["confidence"])
    files = choice.listed_files()
    numbered = [n for n in choice.unread if re.fullmatch(r"(event)?(label|tag)\d+", heading_key(n))]
    columns = [choice.take(name) for name in numbered]
    if "event_labels" in table.columns:
        columns.append(choice.take("event_labels"))
    elif choice.known(LABEL_HEADINGS) or not numbered:
        columns.append(choice.labels() or [])
    require(any(columns) or not files, f"{path} has no column event_labels with labels in it.")
    given = table.numbers("confidence")[0] if "confidence" in table.columns else [None] * len(files)
    known = {label_key(name) for name in classes if "," in name}
    tags: Tags = {}
    split = {cell: _split(cell, known) for column in columns for cell in set(column)}
    for file, confidence, *cells in zip(
        files, as_probabilities(given, path, note), *columns, strict=True
    ):
        own = tags.setdefault(file, {})
        for cell in cells:
            for label in split[cell]:
                own[label] = max(confidence, own.get(label, 0))
    choice.tell(note)
    return tags


def _split(cell: str, known: Collection[str]) -> list[str]:
    if re.fullmatch(r"\[(['\"].*['\"])?\]", cell):  # a list, as pandas writes one
        return [one or other for one, other in re.findall(r"'([^']+)'|\"([^\"]+)\"", cell)]
    pieces, labels = re.split("[,;|]", cell), []
    while pieces:
        longer = range(min(len(pieces), 8) if known else 0, 1, -1)
        count = next((n for n in longer if label_key(",".join(pieces[:n]).strip()) in known), 1)
        labels.append(",".join(pieces[:count]).strip())
        del pieces[:count]
    return list(filter(None, labels))
