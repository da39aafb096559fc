"""Whether a file holds what its header says, judged from a few of its bytes.

libsndfile believes a header, and stops where it says that the sound ends.
"""

import os
import re
import struct
from collections.abc import Collection
from typing import Literal, NamedTuple

_UNKNOWN_LENGTH = 0x7FFF0000  # and up: what programs that write to a pipe put in a WAV header
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_LONGEST_OGG_PAGE = 65_307
_MOST_CHUNKS = 100
_MP3_KILOBITS = {  # of layer III, by the samples in a frame
    1152: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    576: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
_PLAIN_WAV = struct.Struct("<4sI14sHI6xH4sI")
PLAIN_WAV_BYTES = _PLAIN_WAV.size
MP3_PADDING = 3 * 1152  # samples by which two decoders may disagree on a length

Verdict = Literal["whole", "cut short", "doubtful"]


class FileBytes(NamedTuple):
    """An open file, read without moving its position."""

    descriptor: int
    size: int

    def at(self, start: int, count: int) -> bytes:
        """Up to `count` bytes from `start`."""
        return os.pread(self.descriptor, count, max(0, start))


def plain_wav(file: FileBytes) -> tuple[int, int, int] | None:
    """The rate, channels and frames of a WAV file that is one header and its 16-bit samples."""
    if file.size <= PLAIN_WAV_BYTES:
        return None
    riff, _, kind, channels, rate, bits, data, size = _PLAIN_WAV.unpack(file.at(0, PLAIN_WAV_BYTES))
    is_plain = (riff, kind, bits, data) == (b"RIFF", b"WAVEfmt \x10\0\0\0\1\0", 16, b"data")
    if is_plain and size == file.size - PLAIN_WAV_BYTES and 0 < 2 * channels <= size:
        return rate, channels, size // (2 * channels)
    return None


def wav_chunks(file: FileBytes, wanted: Collection[bytes]) -> dict[bytes, bytes]:
    """The start of each `wanted` chunk that a WAV file has, before or after its samples."""
    found, position = dict[bytes, bytes](), 12
    for _ in range(_MOST_CHUNKS if file.at(8, 4) == b"WAVE" else 0):
        head = file.at(position, 9)
        # A chunk of an odd size should be padded, and some recorders do not.
        padding = position % 2 if head[:1] == b"\0" else 0
        name, size = head[padding:][:4], int.from_bytes(head[padding:][4:8], "little")
        position += padding + 8
        if name in wanted:
            found[name] = file.at(position, min(size, 2**20))
        position += size
        if position >= file.size:
            break
    return found


def judge_chunks(file: FileBytes) -> Literal["whole", "cut short", "goes on", "joined"]:
    """A WAV or AIFF file, by the size that its header gives for all of it."""
    head = file.at(0, 12)
    size = 8 + int.from_bytes(head[4:8], "big" if head[:4] == b"FORM" else "little")
    if head[:4] not in (b"RIFF", b"FORM") or size == file.size:
        return "whole"
    if size < file.size:
        if file.at(size, 4) + file.at(size + 8, 4) == head[:4] + head[8:]:
            return "joined"
        return "goes on" if samples_go_on(file, size) else "whole"
    return "cut short" if file.size + 8 < size < _UNKNOWN_LENGTH else "whole"


def samples_go_on(file: FileBytes, end: int) -> bool:
    """Whether more than tags or padding lies past `end`, where a header says that samples stop."""
    if file.size - end <= 8:
        return False
    # A chunk of an odd size is padded, and Wave64 pads to eight bytes.
    head = re.sub(rb"^\0{0,7}", b"", file.at(end, 32))
    is_chunk = re.match(rb"[A-Za-z_][ -~]{3}", head) and _chunk_fits(head, file.size - end)
    return not (is_chunk or head.startswith(_TAGS) or _only_zeros(file, end))


def _chunk_fits(head: bytes, room: int) -> bool:
    """By its size, as CAF, WAV, AIFF or Wave64 would give it."""
    sizes = (
        12 + int.from_bytes(head[4:12], "big"),
        8 + int.from_bytes(head[4:8], "little"),
        8 + int.from_bytes(head[4:8], "big"),
        int.from_bytes(head[16:24], "little"),
    )
    return any(8 <= size <= room + 8 for size in sizes)


def _only_zeros(file: FileBytes, start: int) -> bool:
    return not any(file.at(at, 2**16).strip(b"\0") for at in range(start, file.size, 2**16))


def _after_id3(file: FileBytes) -> int:
    start = 0
    while (head := file.at(start, 10)).startswith(b"ID3"):
        start += 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
    return start


def _mp3_span(file: FileBytes) -> tuple[int, int]:
    return _after_id3(file), file.size - 128 * (file.at(file.size - 128, 3) == b"TAG")


def judge_mp3(file: FileBytes, frames: int) -> Verdict:
    """By the byte count of its Xing frame."""
    start, end = _mp3_span(file)
    xing = re.search(rb"(?s)(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", file.at(start, 64))
    if not xing:
        return "doubtful"
    excess = end - start - int.from_bytes(xing[1], "big")
    return "whole" if abs(excess) <= 128 else "cut short" if excess < 0 else "doubtful"


def constant_mp3_frames(file: FileBytes, rate: int) -> int | None:
    """The samples in each channel of an MP3 file, if its bit rate is constant."""
    start, end = _mp3_span(file)
    head = file.at(start, 3)
    if len(head) < 3 or head[0] != 0xFF:
        return None
    samples = 1152 if head[1] & 0x08 else 576
    frame_bytes = samples * _MP3_KILOBITS[samples][head[2] >> 4] * 125 / rate
    count = round((end - start) / frame_bytes) if frame_bytes else 0
    headers = [head[:2] + bytes([head[2] & ~2 | padded]) for padded in (0, 2)]
    places = (start + round(n * (count - 1) // 8 * frame_bytes) for n in range(1, 9))
    is_constant = all(any(h in file.at(place - 2, 8) for h in headers) for place in places)
    return count * samples if is_constant else None


def judge_flac(file: FileBytes, frames: int) -> Verdict:
    """By whether it ends with the frame that its length calls for."""
    info = file.at(_after_id3(file) + 8, 10)
    block, largest = int.from_bytes(info[2:4], "big"), int.from_bytes(info[7:10], "big")
    last = (frames - 1) // max(1, block)
    if not largest or last > 0x10FFFF or file.size > (last + 1) * largest + _flac_tags(file):
        return "doubtful"
    number = chr(last).encode(errors="surrogatepass")  # FLAC numbers its frames as UTF-8 does
    tail = file.at(file.size - largest - 128, largest + 128)
    return "whole" if re.search(rb"(?s)\xff\xf8.." + re.escape(number), tail) else "doubtful"


def _flac_tags(file: FileBytes) -> int:
    """The bytes before the first frame."""
    position = _after_id3(file) + 4
    while head := file.at(position, 4):
        position += 4 + int.from_bytes(head[1:], "big")
        if head[0] & 0x80:
            break
    return position


def judge_ogg(file: FileBytes, frames: int) -> Verdict:
    """By whether its last page closes the stream that its first page opened."""
    tail = file.at(file.size - _LONGEST_OGG_PAGE, _LONGEST_OGG_PAGE)
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if len(page) < 27 or page[14:18] != file.at(14, 4):
        return "doubtful"
    is_complete = len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])
    return "whole" if is_complete else "cut short"
