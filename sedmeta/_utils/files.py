"""Reading text, and writes that leave either the old file or the whole new one."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import charset_normalizer

from sedmeta.core.errors import SedmetaError, require

LAST, BEST = "last.ckpt", "best.ckpt"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@contextmanager
def atomic_write(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A `durable` file survives a power cut too, at the cost of waiting for the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SedmetaError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, all at once."""
    with atomic_write(path) as file:
        file.write(text.encode(errors="surrogateescape"))


def read_text(path: Path) -> str:
    """A text file's content; see `decoded`."""
    try:
        return decoded(path.read_bytes(), path)
    except OSError as error:
        raise SedmetaError(f"Cannot read {path}: {error.strerror}.") from error


def decoded(content: bytes, path: Path) -> str:
    """Text in UTF-8, or as Excel and Notepad save it, with any line ends made newlines."""
    # The first encoding that fits is right. The library's statistics, which a sample of one
    # character turns off, take a table's few accents for noise.
    match = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    text = str(match or "")
    # Other alphabets pass for Windows-1252 too, as strings of accents.
    if match is None or (match.encoding == "cp1252" and re.search(r"[^\0-\x7f]{4}", text)):
        raise SedmetaError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8; "
            "in a spreadsheet, as CSV UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_json(path: Path) -> Any:
    """The content of a JSON file."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SedmetaError(f"{path} is not valid JSON: {error}.") from error


def write_json(path: Path, content: Any) -> None:
    """Write indented JSON, with escapes for the bytes of a file name that are not UTF-8."""
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    write_text(path, text.encode(errors="backslashreplace").decode())


def require_new_folder(path: Path) -> None:
    """Refuse a path that exists, unless it is an empty folder."""
    is_free = not path.exists() or (path.is_dir() and not any(path.iterdir()))
    require(is_free, f"{path} is not empty. Choose another --out.")
