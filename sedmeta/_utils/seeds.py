"""Random draws as pure functions of the run's seed and the step."""

import hashlib
import os
import zlib

import numpy as np


def run_seed() -> int:
    """The seed last given to Lightning's `seed_everything`, which every rank shares."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


def generator(purpose: str, *keys: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(purpose.encode()), *keys])


def shuffling_key(name: str) -> bytes:
    """Sorts names into an order that looks random, and that no seed or other name changes."""
    return hashlib.sha256(name.encode(errors="replace")).digest()
