"""UrbanSound8K (Salamon, Jacoby and Bello, 2014), all of it for testing."""

from pathlib import Path

from sedmeta.corpora.clips.records import Clip, ClipCorpus
from sedmeta.tables.cells import identifier
from sedmeta.tables.delimited import read_table

TABLE = "metadata/UrbanSound8K.csv"
EXPECTED = f"UrbanSound8K (no {TABLE})"


def recognises(root: Path) -> bool:
    """By its table."""
    return (root / TABLE).is_file()


def read(root: Path) -> ClipCorpus:
    """The slices of one `fsID` count as one recording."""
    columns = ("slice_file_name", "fold", "class", "fsID")
    table = read_table(root / TABLE, dict.fromkeys(columns, ()))
    rows = zip(*map(table.filled, columns), strict=True)
    clips = [
        Clip(root / "audio" / f"fold{identifier(fold)}" / name, label, identifier(source))
        for name, fold, label, source in rows
    ]
    return ClipCorpus(list(dict.fromkeys(clips)), [], sorted({clip.label for clip in clips}))
