"""Where the parts of a detection corpus lie: in DESED, or in a user's own folders."""

from pathlib import Path
from typing import Literal, NamedTuple

from sedmeta.core.errors import require, some_of

TRAINING_PARTS = ("strong", "weak", "unlabelled")
PARTS = (*TRAINING_PARTS, "validation", "test")
DetectionLayout = Literal["desed", "recordings"]

_SYNTHETIC = "{split}/synthetic21_{split}/soundscapes"


class Source(NamedTuple):
    audio: Path
    table: Path | None
    unique_names: bool = False  # the same name in another part is the same clip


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


def own_sources(root: Path) -> Sources:
    """A folder for each part, with a table of the same name beside it."""
    entries = {
        path.name.casefold().replace("unlabeled", "unlabelled"): path for path in root.iterdir()
    }
    sources: Sources = {}
    for part in PARTS:
        tables = [
            entries[name]
            for suffix in ("tsv", "csv", "txt")
            if (name := f"{part}.{suffix}") in entries
        ]
        require(
            len(tables) < 2,
            f"{root} has two tables for one part: {some_of(t.name for t in tables)}.",
        )
        table = next(iter(tables), None)
        require(
            table or part not in entries or part == "unlabelled",
            f"{root / part} has no table {part}.tsv beside it.",
        )
        # Without a folder of its own, a table may name files anywhere below the root.
        sources[part] = [Source(entries.get(part, root), table)] if table or part in entries else []
    return sources


def recognise_detection(root: Path) -> DetectionLayout | None:
    require(root.is_dir(), f"{root} is not a folder.")
    if any(desed_sources(root).values()):
        return "desed"
    names = {path.stem.casefold() for path in root.iterdir() if path.is_file()}
    return "recordings" if names & {"strong", "weak"} else None


def find_sources(
    root: Path, layout: str, parts: dict[str, dict[str, str]], real_strong: bool = False
) -> Sources:
    """The layout's parts, with those that `parts` places elsewhere, relative to `root`."""
    found = recognise_detection(root)
    hint = f" It looks like the layout '{found}': try --data {found}." if found else ""
    sources = desed_sources(root, real_strong) if layout == "desed" else own_sources(root)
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
    expected = (
        "DESED's audio and metadata folders" if layout == "desed" else "strong/ and strong.tsv"
    )
    require(any(sources.values()), f"{root} does not hold {expected}.{hint}")
    return sources
