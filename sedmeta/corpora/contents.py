"""Noticing that a corpus's audio has changed, without reading all of it."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

_BLOCKS, _BLOCK_BYTES = 8, 1024


def contents_digest(paths: Iterable[Path]) -> str:
    """A digest of evenly spaced blocks of each file, which a copy elsewhere shares."""
    digest = hashlib.sha256()
    for path in dict.fromkeys(paths):
        with path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            for start in range(0, size, max(_BLOCK_BYTES, -(-size // _BLOCKS))):
                file.seek(start)
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()[:16]
