"""A user's own clips, in a folder per class."""

import unicodedata
from pathlib import Path

from sedmeta.audio.decoding import find_audio, is_hidden, names_audio
from sedmeta.core.errors import some_of
from sedmeta.corpora.clips.records import Clip, ClipCorpus

EXPECTED = "a folder of audio per class"


def _subfolders(root: Path) -> list[Path]:
    return sorted(path for path in root.iterdir() if path.is_dir() and not is_hidden(path.name))


def recognises(root: Path) -> bool:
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
    if loose := sorted(p.name for p in root.iterdir() if p.is_file() and names_audio(p.name)):
        notes.append(f"Left out, as they are in no class's folder: {some_of(loose)}.")
    return ClipCorpus(clips, notes=notes)
