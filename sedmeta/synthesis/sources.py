"""Dividing isolated sounds and backgrounds, so that no two parts of a corpus hear the same one."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sedmeta.audio.copies import same_sounds
from sedmeta.audio.decoding import Excerpt
from sedmeta.core.errors import require, some_of
from sedmeta.corpora.clips.records import Clip
from sedmeta.corpora.clips.source_split import choose_held_out, recording_names

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.1  # for each of validation and test

Sounds = dict[str, list[Path]]  # by class


class Stretch(NamedTuple):
    """The part of a background recording between two times in seconds."""

    path: Path
    start: float
    stop: float


class Sources(NamedTuple):
    """All that one part of a corpus may hear."""

    sounds: Sounds
    distractors: list[Path]
    backgrounds: list[Stretch]
    field: list[Stretch]  # recordings that may hold events


def _parts_of(recordings: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each recording's part. A class with too few serves training first, and then the test."""
    left = {label: sorted(set(names)) for label, names in recordings.items()}
    parts: dict[str, str] = {}
    for part in ("test", "validation"):
        parts |= dict.fromkeys(choose_held_out(left, _HELD_OUT_SHARE, least=1, keep=1), part)
        left = {label: [name for name in own if name not in parts] for label, own in left.items()}
    return parts | {name: "strong" for own in left.values() for name in own}


def divide_sounds(by_class: Mapping[str, Sequence[Clip]]) -> dict[str, Sounds]:
    """The sounds of each part that can have any."""
    clips = [clip for own in by_class.values() for clip in own]
    recording = recording_names(clips, same_sounds([clip.excerpt for clip in clips]))
    part_of = _parts_of({label: [recording[c] for c in own] for label, own in by_class.items()})
    parts: dict[str, Sounds] = {"strong": {}, "validation": {}, "test": {}}
    for clip in clips:
        parts[part_of[recording[clip]]].setdefault(clip.label, []).append(clip.path)
    require(
        parts["test"],
        "Every class is from one recording, so the test could only repeat what training hears. "
        "Add more. Files in one subfolder of a class, and copies, count as one recording.",
    )
    for part in ("validation", "test"):
        if lacking := [label for label in by_class if label not in parts[part]]:
            log.info(f"Not in the {part} part, as they need three recordings: {some_of(lacking)}.")
    return {part: sounds for part, sounds in parts.items() if sounds}


def divide_distractors(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """The files that each part may hear. Copies count once."""
    repeated = {i for group in same_sounds([Excerpt(path) for path in paths]) for i in group[1:]}
    named = {str(n): path for n, path in enumerate(paths) if n not in repeated}
    part_of = _parts_of({"": list(named)}) if named else {}
    return {
        part: [path for name, path in named.items() if part_of[name] == part]
        for part in ("strong", "validation", "test")
    }


def divide_backgrounds(
    lengths: Mapping[Path, float], unlabelled: Sequence[Path], seconds: float
) -> dict[str, list[Stretch]]:
    """The stretches that each part may hear: whole files if there are three, or else pieces.

    Args:
        lengths: Of each background, in seconds.
        unlabelled: Training hears these too, so a background among them is never held out.
        seconds: The length of a soundscape.
    """
    whole = {path: Stretch(path, 0.0, length) for path, length in lengths.items()}
    paths = [*whole, *unlabelled]
    copies = same_sounds([Excerpt(path) for path in paths])
    trained = {paths[i] for group in copies if group[-1] >= len(whole) for i in group}
    repeated = {paths[i] for group in copies for i in group[1:]}
    # Named by their order, so that the choice does not depend on where the folder lies.
    free = {str(n): whole[p] for n, p in enumerate(whole) if p not in trained | repeated}
    parts: dict[str, list[Stretch]] = {"validation": [], "test": []}
    parts["strong"] = [stretch for path, stretch in whole.items() if path in trained]
    if parts["strong"]:
        log.warning(
            f"{len(parts['strong'])} backgrounds are unlabelled audio too, and are used whole. If "
            "they may hold events, use --field_share, which takes only their lulls."
        )
    if len(free) >= 3:
        for name, part in _parts_of({"": list(free)}).items():
            parts[part].append(free[name])
    elif free:
        (path, _, end), *others = sorted(free.values(), key=lambda stretch: stretch.stop)
        parts["strong"] += others
        held = end / 2 if parts["strong"] else max(_HELD_OUT_SHARE * end, min(seconds, end / 3))
        parts["strong"] = parts["strong"] or [Stretch(path, 0.0, end - 2 * held)]
        parts["validation"] = [Stretch(path, end - 2 * held, end - held)]
        parts["test"] = [Stretch(path, end - held, end)]
    elif whole:
        log.info("Every background is unlabelled audio too, so validation and test get noise.")
    return {part: sorted(stretches) for part, stretches in parts.items()}
