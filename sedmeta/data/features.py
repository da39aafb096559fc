"""Stored features, held on the device when they fit and read from disk when they do not."""

import copy
import math
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np
import torch
from torch import Tensor

from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.audio.decoding import Excerpt
from sedmeta.core.errors import SedmetaError

_HOST_BUDGET = 2**29
_SHARE_OF_GPU = 0.25
_ATTEMPTS = 3

Row = tuple[Path, int, int]  # a clip's shard, its place there, and its checksum
# Finds or computes each excerpt's row, once the given damaged shards are removed.
Locate = Callable[[Sequence[Excerpt], Collection[Path]], list[Row]]
UNREADABLE = (OSError, ValueError, EOFError, TokenError)  # what NumPy raises for a damaged file


def checksums(features: np.ndarray) -> np.ndarray:
    """`(clips,)` of `(clips, bands, frames)`. A sum shows a hole or a wrong bit, and is quick."""
    halves = features.reshape(len(features), math.prod(features.shape[1:])).view(np.uint16)
    words, rest = np.split(halves, [halves.shape[1] // 4 * 4], axis=1)
    return words.view(np.uint64).sum(1) + rest.sum(1, np.uint64)


class Features:
    """Rows of the store's shards, as one array `(clips, bands, frames)`.

    Each row is checked when it is first read. Those of a damaged shard are computed again.
    """

    def __init__(self, excerpts: Sequence[Excerpt], locate: Locate) -> None:
        self.excerpts, self.locate = excerpts, locate
        self.resident: Tensor | None = None
        self._open([])

    def __len__(self) -> int:
        return len(self.rows)

    def split(self, sizes: Sequence[int]) -> list[Features]:
        """Consecutive parts, each of which goes onto a device by itself."""
        parts = [copy.copy(self) for _ in sizes]
        for part, size, end in zip(parts, sizes, np.cumsum(sizes).tolist(), strict=True):
            own = slice(end - size, end)
            part.excerpts, part.rows, part.resident = self.excerpts[own], self.rows[own], None
            part.checksums, part.is_checked = self.checksums[own], self.is_checked[own]
        return parts

    def take(self, indices: np.ndarray, device: torch.device) -> Tensor:
        """`(*indices.shape, bands, frames)`, in half precision."""
        if self.resident is None or self.resident.device != device:
            self.resident = self._load_onto(device) if self._fits(device) else None
        if self.resident is None:
            return self.read(indices).to(device, non_blocking=True)
        flat = torch.from_numpy(indices.ravel()).to(device, non_blocking=True)
        return self.resident.index_select(0, flat).view(*indices.shape, *self.shape)

    def read(self, indices: np.ndarray) -> Tensor:
        """`(*indices.shape, bands, frames)` from disk, in half precision."""
        for _ in range(_ATTEMPTS):
            features, damaged = self._read_rows(indices.ravel())
            if not damaged:
                return torch.from_numpy(features).view(*indices.shape, *self.shape)
            self._open(damaged)
        raise _beyond_mending(damaged)

    def spread(self, count: int = 2048) -> Tensor:
        """At most `count` clips, evenly spaced."""
        return self.read(np.arange(len(self))[evenly_spaced(count, len(self))])

    def _open(self, damaged: list[Path]) -> None:
        for _ in range(_ATTEMPTS):
            shards, places, sums = zip(*self.locate(self.excerpts, damaged), strict=True)
            layouts = {path: _layout(path) for path in dict.fromkeys(shards)}
            if not (damaged := [path for path, layout in layouts.items() if not layout]):
                break
        else:
            raise _beyond_mending(damaged)
        numbers = {path: number for number, path in enumerate(layouts)}
        self.rows = np.column_stack([[numbers[path] for path in shards], places])
        self.checksums, self.is_checked = np.array(sums, np.uint64), np.zeros(len(sums), bool)
        self.shards = [(path, layout[0]) for path, layout in layouts.items()]
        self.shape = layouts[shards[0]][1:]
        self.clip_bytes = 2 * math.prod(self.shape)

    def _read_rows(self, indices: np.ndarray) -> tuple[np.ndarray, list[Path]]:
        """Their features, and the shards that turned out to be damaged."""
        # Plain reads, as a memory map would count every page ever touched against the job's limit.
        features = np.empty((len(indices), *self.shape), np.float16)
        shard_of, row_of = self.rows[indices].T
        failed = np.zeros(len(indices), bool)
        for shard in np.unique(shard_of):
            path, offset = self.shards[shard]
            try:
                with path.open("rb", buffering=0) as file:
                    for position in np.flatnonzero(shard_of == shard):
                        file.seek(offset + int(row_of[position]) * self.clip_bytes)
                        if file.readinto(features[position].data) != self.clip_bytes:
                            failed[position] = True
            except OSError:
                failed |= shard_of == shard
        if not self.is_checked[indices].all():
            failed |= checksums(features) != self.checksums[indices]
            self.is_checked[indices] = True
        return features, [self.shards[shard][0] for shard in np.unique(shard_of[failed])]

    def _fits(self, device: torch.device) -> bool:
        size = len(self) * self.clip_bytes
        if device.type == "cuda":
            return size < _SHARE_OF_GPU * torch.cuda.get_device_properties(device).total_memory
        return size < _HOST_BUDGET

    def _load_onto(self, device: torch.device) -> Tensor:
        resident = torch.empty(len(self), *self.shape, dtype=torch.float16, device=device)
        for start in range(0, len(self), 256):
            resident[start : start + 256] = self.read(np.arange(start, min(start + 256, len(self))))
        return resident


def _layout(shard: Path) -> tuple[int, ...]:
    """Where its rows start, then their bands and frames. Empty if it is cut short or no shard."""
    try:
        mapped = np.load(shard, mmap_mode="r")
    except UNREADABLE:
        return ()
    return (mapped.offset, *mapped.shape[1:])


def _beyond_mending(shards: list[Path]) -> SedmetaError:
    return SedmetaError(
        f"The feature store {shards[0].parent} is damaged again as soon as it is mended. "
        "Name a folder on another disk in SEDMETA_CACHE or --data.cache."
    )
