"""Stored features, held on the device when they fit and read from disk when they do not."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sedmeta._utils.subsampling import evenly_spaced

_HOST_BUDGET = 2**29
_SHARE_OF_GPU = 0.25


class Features:
    """Rows of the store's shards, as one array `(clips, bands, frames)`."""

    def __init__(self, rows: Sequence[tuple[Path, int]]) -> None:
        numbers: dict[Path, int] = {}
        self.rows = np.array([(numbers.setdefault(path, len(numbers)), row) for path, row in rows])
        mapped = [np.load(path, mmap_mode="r") for path in numbers]
        self.shards = [(path, shard.offset) for path, shard in zip(numbers, mapped, strict=True)]
        self.shape = mapped[0].shape[1:]
        self.clip_bytes = mapped[0][0].nbytes
        self.resident: Tensor | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def split(self, sizes: Sequence[int]) -> list["Features"]:
        """Consecutive parts, each of which goes onto a device by itself."""
        parts = [copy.copy(self) for _ in sizes]
        for part, rows in zip(parts, np.split(self.rows, np.cumsum(sizes)[:-1]), strict=True):
            part.rows, part.resident = rows, None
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
        # Plain reads, as a memory map would count every page ever touched against the job's limit.
        features = np.empty((indices.size, *self.shape), np.float16)
        shard_of, row_of = self.rows[indices.ravel()].T
        for shard in np.unique(shard_of):
            path, offset = self.shards[shard]
            with path.open("rb", buffering=0) as file:
                for position in np.flatnonzero(shard_of == shard):
                    file.seek(offset + int(row_of[position]) * self.clip_bytes)
                    file.readinto(features[position].data)
        return torch.from_numpy(features).view(*indices.shape, *self.shape)

    def spread(self, count: int = 2048) -> Tensor:
        """At most `count` clips, evenly spaced."""
        return self.read(np.arange(len(self))[evenly_spaced(count, len(self))])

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
