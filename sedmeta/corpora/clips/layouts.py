"""The layouts of corpora with one class per clip, and telling them apart."""

from collections import Counter
from pathlib import Path
from typing import Literal, get_args

from sedmeta.audio.notices import gathering_notices
from sedmeta.core.errors import SedmetaError, refuse_problems, require
from sedmeta.corpora.clips import (
    class_folders,
    clip_table,
    dcase_task5,
    esc50,
    nsynth,
    urbansound8k,
)
from sedmeta.corpora.clips.records import ClipCorpus

Layout = Literal["esc50", "nsynth", "urbansound8k", "dcase_task5", "table", "folders"]

# A folder per class comes last, because every other layout also looks like one.
_MODULES = esc50, nsynth, urbansound8k, dcase_task5, clip_table, class_folders
_READERS = dict(zip(get_args(Layout), _MODULES, strict=True))


def recognise(root: Path) -> str | None:
    """The name of the layout that `root` is in, if any."""
    require(root.is_dir(), f"{root} is not a folder.")
    return next((name for name, reader in _READERS.items() if reader.recognises(root)), None)


@gathering_notices()
def read_clip_corpus(root: Path, layout: str) -> ClipCorpus:
    """The clips in `root`, which is refused if it is not in that layout."""
    found = recognise(root)
    if not _READERS[layout].recognises(root):
        hint = f" It looks like the layout '{found}': try --data {found}." if found else ""
        raise SedmetaError(f"{root} does not hold {_READERS[layout].EXPECTED}.{hint}")
    corpus: ClipCorpus = _READERS[layout].read(root)
    require(corpus.clips, f"{root} lists no clips.")
    listings = Counter(clip.excerpt for clip in corpus.clips)
    refuse_problems(
        [str(excerpt.path) for excerpt, count in listings.items() if count > 1],
        "These files are listed twice, with different details:",
    )
    return corpus
