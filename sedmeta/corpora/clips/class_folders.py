"""A user's own clips, in a folder per class."""

import unicodedata
from pathlib import Path

from sedmeta.audio.decoding import find_audio, is_hidden, names_audio, notice_passed_over
from sedmeta.audio.notices import gathering_notices
from sedmeta.core.errors import some_of
from sedmeta.corpora.clips.records import Clip, ClipCorpus

EXPECTED = "a folder of audio per class"


def _subfolders(root: Path) -> list[Path]:
    folders = (path for path in root.iterdir() if path.is_dir() and not is_hidden(path.name))
    # A link back to the root would be a class of all the clips.
    return sorted(path for path in folders if not root.resolve().is_relative_to(path.resolve()))


@gathering_notices(lambda _: None)  # this is only a look, and the layout may be another
def recognises(root: Path) -> bool:
    """Whether any subfolder holds audio."""
    return any(find_audio(folder) for folder in _subfolders(root))


def read(root: Path) -> ClipCorpus:
    """Clips in one subfolder of a class count as cut from one recording."""
    clips, empty = [], []
    for folder in _subfolders(root):
        label = unicodedata.normalize("NFC", folder.name)
        paths = find_audio(folder)
        clips += [Clip(path, label, path.relative_to(folder).parts[0]) for path in paths]
        if not paths:
            empty.append(folder.name)
    notes = [f"Left out, as they hold no audio: the folders {some_of(empty)}."] if empty else []
    others = set(root.iterdir()).difference(_subfolders(root))
    for path in others:
        if not names_audio(path.name):
            notice_passed_over(path)
    if loose := sorted(path.name for path in others if names_audio(path.name)):
        notes.append(f"Left out, as they are in no class's folder: {some_of(loose)}.")
    return ClipCorpus(clips, notes=notes)
