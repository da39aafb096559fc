"""The layouts of corpora with one class per clip, and telling them apart."""

from collections import Counter
from pathlib import Path
from typing import Literal

from sedmeta.contracts.errors import SedmetaError, refuse_problems, require
from sedmeta.corpora import class_folders, esc50
from sedmeta.corpora.clips import ClipCorpus

Layout = Literal["esc50", "folders"]

# A folder per class comes last, because every other layout also looks like one.
_READERS = {"esc50": esc50, "folders": class_folders}
_EXPECTED = {"esc50": f"ESC-50 (no {esc50.TABLE})", "folders": "a folder of audio per class"}


def recognise(root: Path) -> str | None:
    require(root.is_dir(), f"{root} is not a folder.")
    return next((name for name, reader in _READERS.items() if reader.recognises(root)), None)


def read_clip_corpus(root: Path, layout: str) -> ClipCorpus:
    found = recognise(root)
    if not _READERS[layout].recognises(root):
        hint = f" It looks like the layout '{found}': try --data {found}." if found else ""
        raise SedmetaError(f"{root} does not hold {_EXPECTED[layout]}.{hint}")
    corpus: ClipCorpus = _READERS[layout].read(root)
    require(corpus.clips, f"{root} lists no clips.")
    listings = Counter(clip.excerpt for clip in corpus.clips)
    refuse_problems(
        [str(excerpt.path) for excerpt, count in listings.items() if count > 1],
        "These files are listed twice, with different details:",
    )
    return corpus
