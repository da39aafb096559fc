"""Searches as a file of plain arrays and JSON, which loads without running any code."""

import json
import math
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sedmeta._utils.files import atomic_write
from sedmeta.audio.opening import SAMPLE_RATES
from sedmeta.core.errors import SedmetaError, require
from sedmeta.inference.find.analysis import Analysis
from sedmeta.inference.find.examples import MOST_LABELS
from sedmeta.inference.find.finder import Finder
from sedmeta.inference.find.judge import Judge
from sedmeta.inference.find.likeness import PATCH_FRAMES
from sedmeta.inference.find.network import Network

SEARCH_FORMAT = 1
"""Raise it with any change to what the same arrays would find: features, network or judge."""
_MOST_BYTES = 2**29  # unpacked


def save_search(path: Path, finders: Sequence[Finder]) -> None:
    """A NumPy archive, whatever the name's suffix."""
    arrays: dict[str, Any] = {}
    settings = []
    for index, finder in enumerate(finders):
        arrays |= {
            f"{index}.network": finder.network.parameters,
            f"{index}.templates": np.concatenate(finder.templates),
            f"{index}.examples": finder.judge.examples,
            f"{index}.weather": finder.judge.weather,
            f"{index}.rulers": finder.judge.rulers,
        }
        settings.append(
            {
                "label": finder.label,
                "channels": finder.channels,
                "analysis": asdict(finder.analysis),
                "template_frames": list(map(len, finder.templates)),
                "echo_frames": finder.echo_frames,
                "crowding": finder.judge.crowding,
            }
        )
    header = json.dumps({"search_format": SEARCH_FORMAT, "labels": settings})
    with atomic_write(path) as file:
        np.savez_compressed(file, header=header, **arrays)


def load_search(path: Path) -> list[Finder]:
    """What `save_search` wrote. Anything else is refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check(sum(member.file_size for member in archive.infolist()) <= _MOST_BYTES)
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].item())
            require(
                header["search_format"] == SEARCH_FORMAT,
                f"{path} is a search of format {header['search_format']}, and this sedmeta reads "
                f"format {SEARCH_FORMAT}. Use the sedmeta that saved it, or save it again.",
            )
            _check(0 < len(header["labels"]) <= MOST_LABELS)
            return [_finder(arrays, index, **own) for index, own in enumerate(header["labels"])]
    except SedmetaError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise SedmetaError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # zipfile, zlib, NumPy and json each have kinds of their own
        raise SedmetaError(
            f"{path} is damaged, or is no search that find --save wrote. "
            "A table of marks goes after --examples."
        ) from error


def _check(condition: object) -> None:
    if not condition:
        raise ValueError("a value is out of range")


def _finder(
    arrays: Mapping[str, np.ndarray],
    index: int,
    label: str,
    channels: list[int | None],
    analysis: dict[str, Any],
    template_frames: list[int],
    echo_frames: float,
    crowding: float,
) -> Finder:
    fitted = _analysis(analysis)
    bands = len(fitted.centres)

    def array(name: str, *row: int) -> np.ndarray:
        values = arrays[f"{index}.{name}"]
        _check(values.dtype == np.float32 and values.shape[1:] == row and np.isfinite(values).all())
        return values

    templates = np.split(array("templates", bands), np.cumsum(template_frames)[:-1])
    width = PATCH_FRAMES * bands
    rulers = array("rulers", width + 1)
    judge = Judge(array("examples", width), array("weather", width), rulers, crowding)
    _check(len(rulers) == 2 and 0 <= crowding <= 1)
    _check(isinstance(label, str) and math.isfinite(echo_frames))
    _check(channels and all(own is None or (type(own) is int and own > 0) for own in channels))
    _check(0 < len(templates) <= 64 and all(4 < len(own) < 1000 for own in templates))
    _check(0 < len(judge.examples) <= 4096)
    network = Network(bands, array("network"))
    return Finder(label, tuple(channels), fitted, network, templates, judge, echo_frames)


def _analysis(settings: dict[str, Any]) -> Analysis:
    own = Analysis(**settings)
    _check(
        {type(value) for value in (own.rate, own.window, own.hop, own.pool, own.longest)} == {int}
    )
    _check(own.rate in SAMPLE_RATES and 16 <= own.window <= 2**17 and own.pool > 0)
    _check(own.window // 8 <= own.hop <= own.window and 0 <= own.longest < 1000)
    _check(0 <= own.low_hz < own.high_hz <= own.rate / 2 and 0 < own.floor < 1e30)
    return own
