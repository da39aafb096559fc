"""Working through a user's files, so that one bad file or an interruption loses no others."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sedmeta._utils.progress import progress
from sedmeta.audio.decoding import find_audio
from sedmeta.audio.notices import gathering_notices
from sedmeta.core.errors import SedmetaError, require, some_of

Audio = str | Path | Iterable[str | Path]


class Input(NamedTuple):
    """An audio file that the user gave."""

    name: str  # in tables: the file's own, with its folders only if two files share it
    path: Path


@dataclass
class Outcome[Row]:
    """The rows of the files in `finished`, and a message for each file that failed."""

    rows: list[Row] = field(default_factory=list)
    finished: list[Input] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@gathering_notices()
def gather_inputs(audio: Audio, without: str | Path | None = None) -> list[Input]:
    """The given files, and the audio in the given folders, each once.

    `without` is a folder for the command's own clips, which may lie among the recordings.
    """
    given = [
        Path(path).expanduser() for path in ([audio] if isinstance(audio, str | Path) else audio)
    ]
    found = (file for path in given for file in (find_audio(path) if path.is_dir() else [path]))
    paths = list(dict.fromkeys(Path(os.path.normpath(path.absolute())) for path in found))
    if without:
        own = Path(without).expanduser().resolve()
        require(
            not any(path.resolve().is_relative_to(own) for path in given if path.is_dir()),
            f"{without} holds the recordings. Give the clips a folder of their own.",
        )
        named = {path.resolve() for path in given}
        real = ((path, path.resolve()) for path in paths)
        paths = [path for path, place in real if place in named or own not in place.parents]
    require(paths, f"There is no audio in {some_of(given)}.")
    if len({path.name.casefold() for path in paths}) == len(paths):
        return [Input(path.name, path) for path in paths]
    parent = os.path.commonpath(paths)
    return [Input(path.relative_to(parent).as_posix(), path) for path in paths]


def require_writable(outputs: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse an output that exists, unless asked to `overwrite` it and it is no input."""
    existing = [path for path in outputs if path.exists()]
    protected = {path.resolve() for path in inputs} if existing else set()
    for path in existing:
        require(
            path.resolve() not in protected, f"{path} is an input, and will not be overwritten."
        )
        require(path.is_file(), f"{path} is a folder. Name a file.")
        require(overwrite, f"{path} exists. Choose another name, or add --overwrite.")


@gathering_notices()
def work_through[Row](
    inputs: Sequence[Input],
    work: Callable[[Input], Iterable[Row]],
    save: Callable[[Outcome[Row]], None],
) -> Outcome[Row]:
    """`save` is called after each file, or as often as takes under a tenth of the time."""
    outcome: Outcome[Row] = Outcome()
    saved, next_save = 0, 0.0
    try:
        for item in progress("Listening", "file", inputs):
            try:
                rows = list(work(item))
            except SedmetaError as error:
                outcome.failures.append(str(error))
                continue
            outcome.rows += rows
            outcome.finished.append(item)
            if (started := time.monotonic()) >= next_save:
                save(outcome)
                saved, next_save = (
                    len(outcome.finished),
                    started + 10 * (time.monotonic() - started),
                )
    finally:
        if saved < len(outcome.finished):
            save(outcome)
    return outcome
