"""NSynth (Engel et al., 2017), by instrument, with the class split of MetaAudio."""

import json
from pathlib import Path

from sedmeta._utils.files import read_text
from sedmeta.core.errors import SedmetaError
from sedmeta.corpora.clips.records import Clip, ClipCorpus

EXPECTED = "NSynth (no nsynth-*/examples.json)"
_PARTS = ("nsynth-train", "nsynth-valid", "nsynth-test")


def recognises(root: Path) -> bool:
    """By the list of examples of any of its parts."""
    return any((root / part / "examples.json").is_file() for part in _PARTS)


def _essentials(entry: dict) -> object:
    """Whole entries for 306,000 notes would take a gigabyte."""
    return (
        (entry["instrument_str"], str(entry.get("pitch"))) if "instrument_str" in entry else entry
    )


def read(root: Path) -> ClipCorpus:
    """The three parts are pooled. One pitch at several velocities counts as one recording."""
    clips, notes = [], []
    for part in _PARTS:
        table, audio = root / part / "examples.json", root / part / "audio"
        if not table.is_file():
            notes.append(f"{part} is absent, so this is only a part of NSynth.")
            continue
        try:
            examples = json.loads(read_text(table), object_hook=_essentials)
            clips += [
                Clip(audio / f"{name}.wav", instrument, pitch)
                for name, (instrument, pitch) in examples.items()
            ]
        except (ValueError, TypeError, AttributeError) as error:
            raise SedmetaError(f"{table} is not NSynth's list of examples: {error}.") from error
    present = {clip.label for clip in clips}
    split = json.loads(read_text(Path(__file__).with_name("nsynth_split.json")))
    validation, test = (
        [name for name in split[key] if name in present] for key in ("validation", "test")
    )
    return ClipCorpus(clips, validation, test, notes)
