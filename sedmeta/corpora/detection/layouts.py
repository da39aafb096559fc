"""Where the parts of a detection corpus lie: in DESED, or in a user's own folders."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from sedmeta.audio.decoding import names_audio
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.tables.events import NoEventTable, read_event_table
from sedmeta.tables.names import name_parts
from sedmeta.tables.per_recording import TABLE_SUFFIXES, find_tables, named_after

TRAINING_PARTS = ("strong", "weak", "unlabelled")
PARTS = (*TRAINING_PARTS, "validation", "test")
DetectionLayout = Literal["desed", "recordings"]

_SYNTHETIC = "{split}/synthetic21_{split}/soundscapes"
_TIMED_PARTS = ("strong", "validation", "test")
_TABLE_FOLDERS = ("labels", "annotations", "tables", "selections")


class Source(NamedTuple):
    """A folder of audio, and its table or its folder of tables."""

    audio: Path
    table: Path | None
    unique_names: bool = False  # the same name in another part is the same clip
    shares_audio: bool = False  # the folder holds other parts' files too


Sources = dict[str, list[Source]]


def _desed_source(root: Path, name: str, table: str | None = None) -> list[Source]:
    """From 2022 on, the synthetic clips lie apart; and resampled copies lie in `_16k` folders."""
    for home in (root, root / "dcase_synth"):
        path = home / "metadata" / f"{table or name}.tsv"
        folders = [f for f in (home / "audio" / name, home / "audio" / f"{name}_16k") if f.is_dir()]
        if folders and (path.is_file() or "unlabel" in name):
            fullest = max(folders, key=lambda folder: sum(1 for _ in folder.iterdir()))
            return [Source(fullest, path if path.is_file() else None, "synthetic" not in name)]
    return []


def desed_sources(root: Path, real_strong: bool = False) -> Sources:
    """Without the public evaluation set, the parts move up as in the DCASE baseline."""
    strong = _desed_source(root, _SYNTHETIC.format(split="train"))
    if real_strong:
        real = _desed_source(root, "train/strong_label_real", "train/audioset_strong")
        require(real, f"{root} lacks audio/train/strong_label_real or its audioset_strong.tsv.")
        strong += real
    validation, test = (
        _desed_source(root, "validation/validation"),
        _desed_source(root, "eval/public"),
    )
    synthetic = _desed_source(root, _SYNTHETIC.format(split="validation"))
    if not test:
        validation, test = [], validation
    weak, unlabelled = (
        _desed_source(root, "train/weak"),
        _desed_source(root, "train/unlabel_in_domain"),
    )
    return dict(zip(PARTS, (strong, weak, unlabelled, validation or synthetic, test), strict=True))


def own_sources(root: Path, elsewhere: Collection[str] = ()) -> Sources:
    """A folder for each part, with a table of the same name beside it, or one for each recording.

    A root that has no parts, but recordings with their own tables, is the strong part.
    """
    entries = _entries(root)
    sources: Sources = {part: [] for part in PARTS}
    for part in (part for part in PARTS if part not in elsewhere):
        table = _table_of(part, entries)
        require(
            table or part not in entries or part == "unlabelled",
            f"{root / part} has no table {part}.tsv beside it"
            + (", and none named after a recording." if part in _TIMED_PARTS else "."),
        )
        if table or part in entries:
            # Without a folder of its own, a table may name files anywhere below the root.
            audio = entries.get(part, root)
            sources[part] = [Source(audio, table, shares_audio=part not in entries)]
    if not elsewhere and not any(sources.values()) and _has_own_tables(root):
        sources["strong"] = [Source(root, root)]
    return sources


def _entries(folder: Path) -> dict[str, Path]:
    return {p.name.casefold().replace("unlabeled", "unlabelled"): p for p in folder.iterdir()}


def _table_of(part: str, entries: dict[str, Path]) -> Path | None:
    tables = [entries[name] for suffix in TABLE_SUFFIXES if (name := part + suffix) in entries]
    if part in _TIMED_PARTS and not tables:
        for word in _TABLE_FOLDERS:
            tables += filter(None, [entries.get(f"{part}_{word}")])
            if word in entries and entries[word].is_dir():
                tables += filter(None, [_entries(entries[word]).get(part)])
        tables = [path for path in tables if path.is_dir()]
        if not tables and part in entries and find_tables(entries[part]):
            return entries[part]
    require(len(tables) < 2, f"There are two tables for one part: {some_of(tables)}.")
    return next(iter(tables), None)


def _has_own_tables(folder: Path) -> bool:
    """Whether recordings in a folder, or in its subfolders, have event tables named after them.

    A few such tables among a folder for each class make no detection corpus.
    """
    near = [*folder.iterdir(), *folder.glob("*/*")]
    tables = [path for path in near if path.suffix.lower() in TABLE_SUFFIXES]
    if not tables or any(path.stem.lower() == "labels" for path in tables):
        return False
    audio = [path for path in near if names_audio(path.name)]
    stems = {name_parts(path.name) for path in audio}
    own = [path for path in tables if stems & set(map(name_parts, named_after(path)))]
    if not own or (2 * len(own) < len(audio) and all(path.parent != folder for path in audio)):
        return False
    try:
        return read_event_table(own[0]).format != "task5" or own[0].parent == folder
    except SedmetaError as error:
        return not isinstance(error, NoEventTable)


def recognise_detection(root: Path) -> DetectionLayout | None:
    """The layout of a detection corpus; None for any other folder."""
    require(root.is_dir(), f"{root} is not a folder.")
    if any(desed_sources(root).values()):
        return "desed"
    names = {path.stem.casefold() for path in root.iterdir() if path.is_file()}
    entries = _entries(root)
    is_own = names & {"strong", "weak"} or _table_of("strong", entries) or _has_own_tables(root)
    return "recordings" if is_own else None


def find_sources(
    root: Path, layout: str, parts: dict[str, dict[str, str]], real_strong: bool = False
) -> Sources:
    """The layout's parts, with those that `parts` places elsewhere, relative to `root`."""
    found = recognise_detection(root)
    hint = f" It looks like the layout '{found}': try --data {found}." if found else ""
    sources = desed_sources(root, real_strong) if layout == "desed" else own_sources(root, parts)
    for part, places in parts.items():
        require(part in PARTS, f"There is no part {part}. The parts are {', '.join(PARTS)}.")
        needed = {"audio"} if part == "unlabelled" else {"audio", "table"}
        require(
            needed <= set(places) <= {"audio", "table"},
            f"The part {part} takes: {', '.join(sorted(needed))}.",
        )
        require((root / places["audio"]).is_dir(), f"{root / places['audio']} is not a folder.")
        sources[part] = [
            Source(root / places["audio"], root / places["table"] if "table" in places else None)
        ]
    expected = "strong/ and strong.tsv, or recordings that each have a table"
    if layout == "desed":
        expected = "DESED's audio and metadata folders"
    require(any(sources.values()), f"{root} does not hold {expected}.{hint}")
    return sources
