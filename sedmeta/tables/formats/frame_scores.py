"""One clip's frame scores, as sed_scores_eval has them: onset, offset and a column per class."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sedmeta._utils.files import atomic_write
from sedmeta.core.errors import require
from sedmeta.core.events import FrameScores
from sedmeta.tables import times
from sedmeta.tables.cells import is_number
from sedmeta.tables.columns import CONFIDENCE_HEADINGS, FILE_HEADINGS, LABEL_HEADINGS
from sedmeta.tables.delimited import heading_key, parse_table, read_table, table_text
from sedmeta.tables.names import label_key
from sedmeta.tables.writing import table_as_text

_TIMES = {"onset": times.ONSET_HEADINGS, "offset": times.OFFSET_HEADINGS}
_OF_EVENTS = {*map(heading_key, (*FILE_HEADINGS, *LABEL_HEADINGS, *CONFIDENCE_HEADINGS))}


def recognises(path: Path, classes: Sequence[str]) -> bool:
    """Whether a table's other columns are scores, and not the details of events."""
    table = parse_table(path, table_text(path), _TIMES)
    others = [name for name in table.columns if name not in _TIMES] if table else []
    if table is None or not others:
        return False
    if set(map(label_key, others)) & set(map(label_key, classes)):
        return True
    details = _OF_EVENTS | {"confidence", "selection"}
    return not set(map(heading_key, others)) & details and all(
        is_number(cell) for name in others for cell in table[name][:1]
    )


def read_score_table(path: Path) -> tuple[list[str], np.ndarray]:
    """The classes, and `(frames, 2 + classes)` with each frame's onset and offset first."""
    try:  # NumPy reads a table that a program wrote ten times as fast as the forgiving reader
        with path.open(encoding="utf-8-sig") as file, warnings.catch_warnings(action="ignore"):
            header = file.readline()
            headings = list(map(str.strip, header.split("\t")))
            if headings[:2] != list(_TIMES) or re.search("[\"'\\\\]", header):
                raise ValueError
            values = np.loadtxt(file, delimiter="\t", ndmin=2, comments=None)
        if values.shape[1] != len(set(headings)) or not np.isfinite(values).all():
            raise ValueError
    except ValueError:
        table = read_table(path, _TIMES)
        headings = [*_TIMES, *(name for name in table.columns if name not in _TIMES)]
        for name in headings:
            table.filled(name)
        columns, files = table.numbers(*headings), [""] * len(table.lines)
        columns[:2] = (times.in_seconds(table, n, columns[i], files) for i, n in enumerate(_TIMES))
        values = np.array(columns, float).T
    require(len(values), f"{path} has no frames.")
    onsets, offsets = values[:, 0], values[:, 1]
    require(
        (offsets > onsets).all() and (np.abs(onsets[1:] - offsets[:-1]) <= 1e-4).all(),
        f"{path}: each frame must end after it starts, and start where the last one ends.",
    )
    return headings[2:], values


def write_score_table(path: Path, scores: FrameScores, clip: int, classes: Sequence[str]) -> None:
    """Write the frames of one of the clips."""
    row = "\t".join(["%.6f"] * 2 + ["%.9g"] * len(classes)) + "\n"  # nine digits keep a float32
    start, stop = scores.starts[clip], scores.starts[clip] + scores.lengths[clip]
    with atomic_write(path, durable=False) as file:
        file.write(table_as_text([[*_TIMES, *classes]], "\t").encode())
        for first in range(start, stop, 4096):
            frames = slice(first, min(first + 4096, stop))
            values = np.column_stack(
                [scores.onset[frames], scores.offset[frames], scores.values[frames]]
            )
            file.write((row * len(values) % tuple(values.ravel().tolist())).encode())
