"""Using torch's global generators for a while, and leaving them as they were."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from sedmeta._utils.seeds import generator, run_seed


@contextmanager
def seeded(device: torch.device, purpose: str, *keys: int) -> Iterator[None]:
    """Make the draws on the CPU and on `device` a function of the run's seed and the `keys`."""
    seed, on_gpu = int(generator(purpose, run_seed(), *keys).integers(2**63)), device.type == "cuda"
    with torch.random.fork_rng([device] if on_gpu else [], device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        yield
