"""A user's own clips, with a table of each one's file and label."""

from pathlib import Path

from sedmeta.corpora.clips.records import Clip, ClipCorpus
from sedmeta.tables.delimited import read_table
from sedmeta.tables.events import FILE_HEADINGS, LABEL_HEADINGS
from sedmeta.tables.names import distinct_labels, label_indices

EXPECTED = "a table labels.csv"


def _table(root: Path) -> Path | None:
    return next(
        (p for p in sorted(root.iterdir()) if p.name.lower() in ("labels.csv", "labels.tsv")), None
    )


def recognises(root: Path) -> bool:
    return _table(root) is not None


def read(root: Path) -> ClipCorpus:
    """An optional column, `source`, names the recording that a clip was cut from."""
    table = read_table(
        _table(root) or root, {"filename": FILE_HEADINGS, "label": LABEL_HEADINGS}, {"source": ()}
    )
    names, labels = table.filled("filename"), table.filled("label")
    classes = distinct_labels(labels)
    index = label_indices(labels, classes, table.path)
    rows = zip(names, labels, table.columns.get("source", names), strict=True)
    clips = [
        Clip(root / name.replace("\\", "/"), classes[index[label]], source or name)
        for name, label, source in rows
    ]
    return ClipCorpus(list(dict.fromkeys(clips)))
