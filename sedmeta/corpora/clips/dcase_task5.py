"""The training set of DCASE Task 5 (Nolasco et al., 2022), with each marked event as a clip."""

from pathlib import Path

from sedmeta.audio.decoding import file_seconds, find_audio
from sedmeta.core.errors import require, some_of
from sedmeta.corpora.clips.records import Clip, ClipCorpus
from sedmeta.tables.annotations import tell
from sedmeta.tables.events import read_event_table
from sedmeta.tables.times import require_within

EXPECTED = "DCASE Task 5 (no Training_Set or Validation_Set folder)"


def _folder(root: Path) -> Path | None:
    folders = (
        home / name
        for name in ("Training_Set", "Validation_Set")
        for home in (root, root / "Development_Set")
    )
    return next((folder for folder in folders if folder.is_dir()), None)


def recognises(root: Path) -> bool:
    """By its folder Training_Set or Validation_Set."""
    return _folder(root) is not None


def read(root: Path) -> ClipCorpus:
    """A class is `SUBSET/CODE`, because codes repeat; a validation file's `Q` is its own class."""
    paths, clips, late = find_audio(_folder(root) or root), [], 0
    notes: list[str] = []
    for path, seconds in zip(paths, file_seconds(paths), strict=True):
        beside = filter(Path.is_file, map(path.with_suffix, (".csv", ".CSV")))
        own = next(beside, path.with_suffix(".csv"))
        require(own.is_file(), f"{path} has no table {own.name} beside it.")
        table = read_event_table(own)
        require(len(table.files) < 2, f"{own} names several recordings: {some_of(table.files)}.")
        tell(notes.append, own, table.remarks)
        events = [event for event in table.events if event.status == "POS"]
        require_within(table, events, [seconds] * len(events))
        for event in events:
            if event.onset < seconds:
                label = f"{path.parent.name}/{path.stem if event.label == 'Q' else event.label}"
                clips.append(Clip(path, label, path.name, event.onset, event.offset))
            late += event.onset >= seconds
    notes += [f"Left out: {late} events that start after their recording ends."] if late else []
    return ClipCorpus(list({clip.excerpt: clip for clip in clips}.values()), notes=notes)
