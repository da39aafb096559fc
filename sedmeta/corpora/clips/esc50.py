"""ESC-50 (Piczak, 2015), with the class split of MetaAudio (Heggan et al., 2022)."""

from pathlib import Path

from sedmeta.corpora.clips.records import Clip, ClipCorpus
from sedmeta.tables.cells import identifier
from sedmeta.tables.delimited import read_table

TABLE = "meta/esc50.csv"
EXPECTED = f"ESC-50 (no {TABLE})"
VALIDATION_CLASSES = ["breathing", "clock_alarm", "coughing", "crackling_fire", "hen"]
TEST_CLASSES = [
    "airplane", "church_bells", "cow", "crow", "dog",
    "engine", "glass_breaking", "sneezing", "thunderstorm", "vacuum_cleaner",
]  # fmt: skip


def recognises(root: Path) -> bool:
    """By its table."""
    return (root / TABLE).is_file()


def read(root: Path) -> ClipCorpus:
    """The takes of one `src_file` count as one recording."""
    table = read_table(root / TABLE, {"filename": (), "category": (), "src_file": ()})
    rows = zip(table.filled("filename"), table.filled("category"), table["src_file"], strict=True)
    clips = [
        Clip(root / "audio" / name, category.lower().replace(" ", "_"), identifier(source) or name)
        for name, category, source in rows
    ]
    return ClipCorpus(list(dict.fromkeys(clips)), VALIDATION_CLASSES, TEST_CLASSES)
