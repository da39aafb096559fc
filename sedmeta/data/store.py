"""Each clip's features, computed once and kept on disk.

A folder serves one set of front-end settings. It holds shards that never change: `NAME.npy` with
features and `NAME.keys.npy`, written last, with a digest of each file's path, size and times.
A changed file has a new key, so nothing stale is ever found.
"""

import copy
import hashlib
import itertools
import json
import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import platformdirs
import torch
from filelock import FileLock

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta._utils.files import atomic_write
from sedmeta._utils.parallel import attempt, in_groups, map_files
from sedmeta._utils.progress import progress
from sedmeta.audio.augmentation import change_speed
from sedmeta.audio.decoding import UNUSABLE_FILES, Excerpt, loudest_window, read_audio
from sedmeta.audio.frontend import FrontEnd
from sedmeta.core.errors import SedmetaError, refuse_problems
from sedmeta.core.module_config import describe
from sedmeta.data.features import Features

_RECIPE = 1  # raise it whenever the same settings come to give other features
_SAMPLES_PER_GROUP = 2**19
_CLIPS_PER_SHARD, _BYTES_PER_SHARD = 1024, 2**27


def default_cache() -> Path:
    return Path(os.environ.get("SEDMETA_CACHE") or platformdirs.user_cache_dir("sedmeta"))


def _read_clip(excerpt: Excerpt, rate: int, length: int, speed: float) -> torch.Tensor:
    samples = loudest_window(read_audio(excerpt.path, rate, excerpt.start, excerpt.stop), length)
    return torch.from_numpy(samples if speed == 1 else change_speed(samples, speed)[:length])


def compute_features(
    frontend: FrontEnd,
    excerpts: Sequence[Excerpt],
    seconds: float,
    speed: float = 1.0,
    device: torch.device | str = "cpu",
) -> Iterator[np.ndarray | SedmetaError]:
    """Half-precision `(bands, frames)` of each excerpt's loudest `seconds`, or what is wrong.

    Only a front end with weights is worth moving to `device`.
    """
    device = device if list(frontend.parameters()) else "cpu"
    frontend = copy.deepcopy(frontend).to(device, torch.float32).eval()
    rate, length = frontend.sample_rate, round(seconds * frontend.sample_rate)

    @torch.no_grad()
    def compute(group: Sequence[Excerpt]) -> list[np.ndarray | SedmetaError]:
        clips = [attempt(_read_clip, excerpt, rate, length, speed) for excerpt in group]
        sound = [clip.to(device) for clip in clips if not isinstance(clip, SedmetaError)]
        features = iter(frontend.of_clips(sound, length).half().cpu().numpy() if sound else ())
        return [clip if isinstance(clip, SedmetaError) else next(features) for clip in clips]

    # Short clips go in groups, or the threads would mostly wait for the interpreter's lock.
    size, threads = max(1, _SAMPLES_PER_GROUP // length), torch.get_num_threads()
    groups = in_groups(excerpts, size)
    try:
        with reusing_freed_memory():
            for results in map_files(
                compute, groups, start_thread=lambda: torch.set_num_threads(1)
            ):
                if isinstance(results, SedmetaError):
                    raise results
                yield from results
    finally:
        torch.set_num_threads(threads)


class FeatureStore:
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
        settings = json.dumps([_RECIPE, describe(frontend), float(seconds), speed], sort_keys=True)
        digest = hashlib.sha256(settings.encode())
        for weights in frontend.parameters():  # a pretrained model may change under its name
            digest.update(weights.detach().float().cpu().contiguous().numpy().data)
        name = digest.hexdigest()[:16]
        self.folder = (cache or default_cache()) / "features" / name

    def load(self, excerpts: Sequence[Excerpt]) -> Features:
        """The features of `excerpts`, in their order. Those not yet stored are computed."""
        keys = [_key(excerpt) for excerpt in excerpts]
        stored = self._index()
        if any(key not in stored for key in keys):
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise SedmetaError(
                    f"Cannot keep features in {self.folder}: {error.strerror}. Set SEDMETA_CACHE."
                ) from error
            # Ranks and jobs that come second wait here, and then find the work done.
            with FileLock(self.folder / "lock"):
                stored = self._index()
                self._add({k: e for k, e in zip(keys, excerpts, strict=True) if k not in stored})
            stored = self._index()
        return Features([stored[key] for key in keys])

    def _index(self) -> dict[bytes, tuple[Path, int]]:
        index = {}
        for path in sorted(self.folder.glob("[!.]*.keys.npy")):
            shard = path.with_name(path.name.replace(".keys", ""))
            if shard.exists():
                index.update({key: (shard, row) for row, key in enumerate(np.load(path).tolist())})
        return index

    def _add(self, missing: dict[bytes, Excerpt]) -> None:
        for abandoned in self.folder.glob(".*.partial"):
            abandoned.unlink()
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
            name = uuid.uuid4().hex
            for suffix, values in {"npy": shard[: len(keys)], "keys.npy": np.array(keys)}.items():
                with atomic_write(self.folder / f"{name}.{suffix}") as file:
                    np.save(file, values)
        refuse_problems(list(dict.fromkeys(problems)), UNUSABLE_FILES)

    def _compute(
        self, missing: dict[bytes, Excerpt], problems: list[str]
    ) -> Iterator[tuple[bytes, np.ndarray]]:
        results = compute_features(
            self.frontend, list(missing.values()), self.seconds, self.speed, self.device
        )
        shown = progress("Computing features", "clip", results, total=len(missing))
        for key, result in zip(missing, shown, strict=True):
            if isinstance(result, SedmetaError):
                problems.append(str(result))
            else:
                yield key, result


def _key(excerpt: Excerpt) -> bytes:
    try:
        stat = excerpt.path.stat()
        # The change time gives away even a copy that kept its modification time.
        version = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
    except OSError:
        version = []  # reading it will say what is wrong
    identity = (os.path.abspath(excerpt.path), excerpt.start, excerpt.stop, version)  # noqa: PTH100
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32].encode()
