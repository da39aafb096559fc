"""`--clips`: each event as a file of its own, in a folder for its label."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

import soundfile

from sedmeta._utils.files import atomic_write
from sedmeta.audio.clock import Clock, as_guano
from sedmeta.audio.opening import AudioFile, open_audio
from sedmeta.core.errors import SedmetaError, require
from sedmeta.inference.batch import Input, require_writable
from sedmeta.tables.annotations import Annotation
from sedmeta.tables.names import clip_id

# What some system forbids or hides in a name. With % among them, no two labels get the same one.
_UNSAFE = re.compile(
    r'[\0-\x1f\x7f%/\\:*?"<>|\udc80-\udcff]|^[. ]|[. ]$|^_(?=_MACOSX$)'
    r"|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).",
    re.IGNORECASE,
)
_CLIP = re.compile(r"(.*)_\d{5,}\.\d{4}-\d{5,}\.\d{4}(_ch\d+)?\.wav")
_LONGEST_NAME = 180  # bytes, which leaves room for the times


def safe_name(text: str) -> str:
    """A name for one file or folder, with what cannot stand there spelt as in a URL."""
    name = _UNSAFE.sub(lambda found: f"%{ord(found[0]) % 256:02X}", text).encode()
    if len(name) <= _LONGEST_NAME:
        return name.decode()
    return f"{name[: _LONGEST_NAME - 9].decode(errors='ignore')}_{_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


class Clips:
    """Writes `FOLDER/LABEL/RECORDING_ONSET-OFFSET.wav`, for `own` of all the `inputs`."""

    def __init__(
        self, folder: Path, inputs: Sequence[Input], own: Sequence[Input], overwrite: bool
    ) -> None:
        require(folder.is_dir() or not folder.exists(), f"{folder} is a file. Name a folder.")
        stems = {item: safe_name(clip_id(item.name).replace("/", "_")) for item in inputs}
        counts = Counter(stem.casefold() for stem in stems.values())
        self.folder = folder
        self.stems = {
            item: stem if counts[stem.casefold()] == 1 else f"{stem}_{_digest(item.name)}"
            for item, stem in stems.items()
        }
        self.earlier: dict[str, list[Path]] = {self.stems[item]: [] for item in own}
        for path in folder.glob("*/*.wav"):
            if (found := _CLIP.fullmatch(path.name)) and found[1] in self.earlier:
                self.earlier[found[1]].append(path)
        existing = (path for paths in self.earlier.values() for path in paths)
        require_writable(existing, [item.path for item in inputs], overwrite)

    def write(
        self,
        item: Input,
        events: Sequence[Annotation],
        labels: Collection[str],
        clock: Clock | None,
    ) -> None:
        """These take the place of the recording's earlier clips of the `labels`."""
        stem, searched = self.stems[item], set(map(self._folder_of, labels))
        clips = {
            self._folder_of(e.label) / f"{stem}_{e.onset:010.4f}-{e.offset:010.4f}"
            f"{f'_ch{e.channel}' * (e.channel > 1)}.wav": e
            for e in events
        }
        with closing(open_audio(item.path)) as source:  # once, as an MP3's first seek is slow
            for path, event in clips.items():
                _write_clip(source, event, path, clock)
        for path in self.earlier[stem]:
            if path.parent in searched and path not in clips:
                path.unlink(missing_ok=True)

    def _folder_of(self, label: str) -> Path:
        return self.folder / (safe_name(label) or "events")


def _write_clip(source: AudioFile, event: Annotation, path: Path, clock: Clock | None) -> None:
    """The event's own samples, on all channels."""
    with atomic_write(path, durable=False) as file:
        first = min(round(event.onset * source.rate), source.frames - 1)
        blocks = source.blocks(first, max(1, round(event.offset * source.rate) - first), 2**18)
        if (block := next(blocks, None)) is None:
            raise SedmetaError(f"{event.file} cannot be decoded at {event.onset:g} s.")
        kind = "PCM_16" if block.dtype == "int16" else "FLOAT"
        with soundfile.SoundFile(
            file, "w", source.rate, source.channels, kind, format="WAV"
        ) as wav:
            wav.write(block)
            for block in blocks:
                wav.write(block)
        if clock:  # or the recording's name, within the clip's, would be taken for its start
            file.seek(0, os.SEEK_END)
            file.write(as_guano(clock._replace(start=clock.at(first / source.rate))))
            size = file.tell() - 8
            file.seek(4)
            file.write(size.to_bytes(4, "little"))
