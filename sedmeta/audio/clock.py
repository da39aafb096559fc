"""When a recording began, by its GUANO or AudioMoth header, or else by its name."""

import re
import struct
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from sedmeta.audio.headers import FileBytes, wav_chunks
from sedmeta.audio.notices import notice

_AUDIOMOTH = re.compile(
    rb"Recorded at (\d\d:\d\d:\d\d(?:\.\d+)?) (\d\d)/(\d\d)/(\d{4}) "
    rb"(?:\(UTC([-+]\d\d?(?::\d\d)?)?\) )?(?:by|during deployment) "
)
_IN_NAME = re.compile(
    r"(?<!\d)(\d{4})([-_.]?)(\d\d)\2(\d\d)[-_T$ ]?(\d\d)([-_.:]?)(\d\d)\6(\d\d)(?!\d)"
    r"(Z(?![a-zA-Z])|\+\d{4}(?!\d)|\([-+]\d{4}\))?"
)
_SOUNDTRAP = re.compile(r"\d+\.(\d{12})")
_HEXADECIMAL = re.compile(r"(?=.*[A-F])(5[89A-F]|6[0-9A-F])[0-9A-F]{6}")  # from 2016 to 2029
_TRIGGERED = re.compile(r"\d{8}_\d{6}T$")
_YEARS = range(1980, 2100)  # a clock that was never set counts from 1970
_ZONE_STEP, _LEEWAY = 900, 5  # seconds


class Clock(NamedTuple):
    """The time of a recording's first sample. It has a zone only where the recorder gave one."""

    start: datetime
    expansion: int = 1  # seconds of a time-expanded file for each real one

    def at(self, seconds: float) -> datetime:
        """The time at a place in the file."""
        return self.start + timedelta(seconds=seconds / self.expansion)


def read_clock(path: Path) -> Clock | None:
    """None if neither the file's header nor its name tells."""
    if _TRIGGERED.search(path.stem):
        notice("No clock times, as AudioMoth left out the silences; its app expands them", path)
        return None
    named, recorded = _from_name(path.stem), _from_header(path)
    if named and recorded:
        apart = (named.replace(tzinfo=None) - recorded.start.replace(tzinfo=None)).total_seconds()
        if abs(apart) > 86_400 or (apart + _LEEWAY) % _ZONE_STEP > 2 * _LEEWAY:
            notice("The name and the header give different times, and the header's is used", path)
    return recorded or (Clock(named) if named else None)


def as_guano(clock: Clock) -> bytes:
    """A chunk for a WAV file, which `read_clock` reads back."""
    text = f"GUANO|Version: 1.0\nTimestamp: {clock.start.isoformat()}\nTE: {clock.expansion}\n"
    text += " " * (len(text) % 2)
    return struct.pack("<4sI", b"guan", len(text)) + text.encode()


def _parsed(text: str) -> datetime | None:
    """ISO 8601, or with a zone such as -5 or +5:30, as recorders write it."""
    try:
        time = datetime.fromisoformat(re.sub(r"(?<=[-+])(?=\d(:\d\d)?$)", "0", text))
    except ValueError:
        return None
    return time if time.year in _YEARS else None


def _from_name(stem: str) -> datetime | None:
    if _HEXADECIMAL.fullmatch(stem):  # AudioMoth's first firmware
        return datetime.fromtimestamp(int(stem, 16), UTC)
    if short := _SOUNDTRAP.fullmatch(stem):
        stem = f"20{short[1]}"
    for found in _IN_NAME.finditer(stem):
        year, _, month, day, hour, _, minute, second, zone = found.groups("")
        if time := _parsed(f"{year}-{month}-{day}T{hour}:{minute}:{second}{zone.strip('()')}"):
            return time
    return None


def _from_header(path: Path) -> Clock | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as opened:
            file = FileBytes(opened.fileno(), path.stat().st_size)
            return _from_guano(file) or _from_audiomoth(file)
    except OSError:  # whoever decodes the file will say why
        return None


def _from_guano(file: FileBytes) -> Clock | None:
    chunks = wav_chunks(file, (b"fmt ", b"guan"))
    lines = chunks.get(b"guan", b"").decode(errors="replace").split("\n")
    pairs = (line.partition(":") for line in lines)
    fields = {key.strip(): value.strip(" \t\r\0") for key, _, value in pairs}
    start = _parsed(fields.get("Timestamp", ""))
    if start is None:
        return None
    rate = int.from_bytes(chunks.get(b"fmt ", b"")[4:8], "little")
    is_restored = fields.get("Samplerate") == str(rate)
    factor = re.match(r"[1-9]\d{0,2}", fields.get("TE", ""))
    return Clock(start, int(factor[0]) if factor and not is_restored else 1)


def _from_audiomoth(file: FileBytes) -> Clock | None:
    """Its comment lies near the start, also in a copy as FLAC."""
    found = _AUDIOMOTH.search(file.at(0, 4096))
    if not found:
        return None
    time, day, month, year, zone = (part.decode() for part in found.groups(b"Z"))
    start = _parsed(f"{year}-{month}-{day}T{time}{zone}")
    return Clock(start) if start else None
