"""A folder or tar archive of event tables, one for each threshold."""

import itertools
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

from sedmeta._utils.files import decoded
from sedmeta.audio.decoding import is_hidden
from sedmeta.core.errors import SedmetaError, require
from sedmeta.tables.annotations import EventTable
from sedmeta.tables.delimited import MAX_TABLE_BYTES, tidied
from sedmeta.tables.events import read_event_table
from sedmeta.tables.per_recording import TABLE_SUFFIXES, find_tables


def is_archive(path: Path) -> bool:
    """Whether a file is named as a tar archive."""
    return path.is_file() and bool(re.search(r"\.(tar(\.\w+)?|tgz)$", path.name))


def read_operating_points(source: Path) -> Iterator[EventTable]:
    """The event tables in a folder or tar archive, and in the archives within a folder."""
    archives = [source] if source.is_file() else sorted(filter(is_archive, source.iterdir()))
    on_disk = [] if source.is_file() else find_tables(source)
    return itertools.chain(map(read_event_table, on_disk), *map(_archived_tables, archives))


def _archived_tables(archive: Path) -> Iterator[EventTable]:
    unpacked = 0
    try:
        with tarfile.open(archive) as members:
            for member in members:
                unpacked += member.size
                require(
                    unpacked <= 4 * MAX_TABLE_BYTES, f"{archive} holds over 1 GB. Unpack it first."
                )
                path = archive / member.name.lstrip("/")
                is_table = path.suffix.lower() in TABLE_SUFFIXES and not is_hidden(path.name)
                if member.isfile() and is_table:
                    content = members.extractfile(member)
                    assert content is not None
                    yield read_event_table(path, tidied(decoded(content.read(), path)))
    except (tarfile.TarError, EOFError) as error:
        raise SedmetaError(f"{archive} is not an archive of tables: {error}") from error


def threshold_in_name(path: Path) -> float | None:
    """The last number in a table's name."""
    numbers = re.findall(r"\d+(?:\.\d+)?(?:e-\d+)?", path.stem)
    return float(numbers[-1]) if numbers else None
