"""Each clip's features, computed once and kept on disk.

A folder serves one front end. It holds shards that never change: `NAME.npy` with features and
`NAME.keys.npy`, written last, with each row's checksum and a digest of its file's path, size and
times. A changed file has a new key, so nothing stale is ever found. A damaged shard is removed,
and its clips are computed again.
"""

import hashlib
import itertools
import logging
import os
import uuid
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import platformdirs
import torch
from filelock import FileLock

from sedmeta._utils.files import atomic_write
from sedmeta._utils.progress import progress
from sedmeta.audio.augmentation import change_speed
from sedmeta.audio.decoding import UNUSABLE_FILES, Excerpt, loudest_window
from sedmeta.audio.frontend import FrontEnd
from sedmeta.audio.notices import gathering_notices
from sedmeta.core.errors import SedmetaError, refuse_problems, some_of
from sedmeta.data.extraction import compute_features
from sedmeta.data.features import UNREADABLE, Features, Row, checksums
from sedmeta.data.frontend_digest import frontend_digest

log = logging.getLogger(__name__)

_RECIPE = 2  # raise it whenever sedmeta's own code comes to give other features
_CLIPS_PER_SHARD, _BYTES_PER_SHARD = 1024, 2**27
_KEYS = np.dtype([("key", "S32"), ("checksum", "<u8")])


def default_cache() -> Path:
    """SEDMETA_CACHE, or else the user's cache folder."""
    return Path(os.environ.get("SEDMETA_CACHE") or platformdirs.user_cache_dir("sedmeta"))


class FeatureStore:
    """The features that one front end gives for the loudest `seconds` of clips.

    Args:
        frontend: Makes the features.
        seconds: The length to which clips are cut or padded.
        speed: Clips are played this much faster first.
        cache: The folder of all stores.
        device: Where a front end with weights runs.
    """

    def __init__(
        self,
        frontend: FrontEnd,
        seconds: float,
        speed: float = 1.0,
        cache: Path | None = None,
        device: torch.device | str = "cpu",
    ) -> None:
        self.device = device
        self.frontend, self.seconds, self.speed = frontend, seconds, speed
        digest = frontend_digest(frontend, round(seconds * frontend.sample_rate))
        settings = repr((_RECIPE, digest, float(seconds), float(speed)))
        name = hashlib.sha256(settings.encode()).hexdigest()[:16]
        self.folder = (cache or default_cache()) / "features" / name

    def load(self, excerpts: Sequence[Excerpt]) -> Features:
        """The features of `excerpts`, in their order. Those not yet stored are computed."""
        return Features(excerpts, self._locate)

    @gathering_notices()
    def _locate(self, excerpts: Sequence[Excerpt], damaged: Collection[Path]) -> list[Row]:
        keys = [_key(excerpt) for excerpt in excerpts]
        stored = {} if damaged else self._index()
        if damaged:
            log.info(f"Computing again what is damaged in the store: {some_of(damaged)}.")
        if any(key not in stored for key in keys):
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                # Ranks and jobs that come second wait here, and then find the work done.
                with FileLock(self.folder / "lock"):
                    self._remove(damaged)
                    stored = self._index()
                    self._add(
                        {k: e for k, e in zip(keys, excerpts, strict=True) if k not in stored}
                    )
            except OSError as error:
                raise SedmetaError(
                    f"Cannot write to the feature store {self.folder}: {error.strerror}. "
                    "Name another folder in SEDMETA_CACHE or --data.cache."
                ) from error
            stored = self._index()
        return [stored[key] for key in keys]

    def _index(self) -> dict[bytes, Row]:
        index: dict[bytes, Row] = {}
        for path in sorted(self.folder.glob("[!.]*.keys.npy")):
            shard = path.with_name(path.name.replace(".keys", ""))
            try:
                entries = np.load(path)
            except UNREADABLE:
                continue  # so its clips are computed again
            if entries.dtype == _KEYS and shard.exists():
                index |= {key: (shard, n, check) for n, (key, check) in enumerate(entries.tolist())}
        return index

    def _remove(self, damaged: Collection[Path]) -> None:
        keys = [shard.with_suffix(".keys.npy") for shard in damaged]
        for path in (*keys, *damaged, *self.folder.glob(".*.partial")):
            path.unlink(missing_ok=True)

    def _add(self, missing: dict[bytes, Excerpt]) -> None:
        problems: list[str] = []
        computed = self._compute(missing, problems)
        while first := next(computed, None):
            size = max(1, min(_CLIPS_PER_SHARD, _BYTES_PER_SHARD // first[1].nbytes))
            # Copied in as they come: thousands of small arrays would fragment the threads' heaps.
            shard, keys = np.empty((size, *first[1].shape), np.float16), []
            for row, (key, features) in zip(
                shard, itertools.chain([first], computed), strict=False
            ):
                row[:] = features
                keys.append(key)
            shard, name = shard[: len(keys)], uuid.uuid4().hex
            entries = np.array(list(zip(keys, checksums(shard), strict=True)), _KEYS)
            for suffix, values in {"npy": shard, "keys.npy": entries}.items():
                with atomic_write(self.folder / f"{name}.{suffix}") as file:
                    np.save(file, values)
        refuse_problems(list(dict.fromkeys(problems)), UNUSABLE_FILES)

    def _compute(
        self, missing: dict[bytes, Excerpt], problems: list[str]
    ) -> Iterator[tuple[bytes, np.ndarray]]:
        results = compute_features(
            self.frontend, missing.values(), self.seconds, self._cut, self.device
        )
        shown = progress("Computing features", "clip", results, total=len(missing))
        for key, result in zip(missing, shown, strict=True):
            if isinstance(result, SedmetaError):
                problems.append(str(result))
            else:
                yield key, result.features[0]

    def _cut(self, samples: np.ndarray, length: int) -> tuple[list[np.ndarray], np.ndarray]:
        window = loudest_window(samples, length)
        if self.speed != 1:
            window = change_speed(window, self.speed)[:length]
        # A view would keep all of a long clip in memory until its group is done.
        return [window.copy() if len(samples) > length else window], np.ones(1)


def _key(excerpt: Excerpt) -> bytes:
    try:
        stat = excerpt.path.stat()
        # The change time gives away even a copy that kept its modification time.
        version = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
    except OSError:
        version = []  # reading it will say what is wrong
    identity = (os.path.abspath(excerpt.path), excerpt.start, excerpt.stop, version)  # noqa: PTH100
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32].encode()
