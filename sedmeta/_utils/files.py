"""Writes that leave either the old file or the whole new one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from sedmeta.core.errors import SedmetaError, require

LAST, BEST = "last.ckpt", "best.ckpt"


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
    with atomic_write(path) as file:
        file.write(text.encode(errors="surrogateescape"))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SedmetaError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise SedmetaError(f"Cannot read {path}: {error.strerror}.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SedmetaError(f"{path} is not valid JSON: {error}.") from error


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def require_new_folder(path: Path) -> None:
    is_free = not path.exists() or (path.is_dir() and not any(path.iterdir()))
    require(is_free, f"{path} is not empty. Choose another --out.")
