"""Running a front end over many files at once."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta._utils.parallel import attempt, in_groups, map_files
from sedmeta.audio.decoding import Excerpt, read_audio
from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.pretrained.frozen import WINDOWS_PER_PASS
from sedmeta.core.errors import SedmetaError

_SAMPLES_PER_GROUP = 2**19

# From a clip's samples and a window's length, to the windows to hear and the weight of each.
Cut = Callable[[np.ndarray, int], tuple[list[np.ndarray], np.ndarray]]


class Heard(NamedTuple):
    """One clip, as a front end heard it."""

    features: np.ndarray  # (windows, bands, frames), in half precision
    weights: np.ndarray  # (windows,), which add up to 1


def compute_features(
    frontend: FrontEnd,
    excerpts: Iterable[Excerpt],
    seconds: float,
    cut: Cut,
    device: torch.device | str = "cpu",
) -> Iterator[Heard | SedmetaError]:
    """The features of the windows of `seconds` that `cut` takes from each excerpt, or its fault.

    Only a front end with weights is worth moving to `device`.
    """
    device = device if list(frontend.parameters()) else "cpu"
    frontend = copy.deepcopy(frontend).to(device, torch.float32).eval()
    rate, length = frontend.sample_rate, round(seconds * frontend.sample_rate)
    # Short clips go in groups, or the threads would mostly wait for the interpreter's lock.
    size, threads = max(1, _SAMPLES_PER_GROUP // length), torch.get_num_threads()
    if list(frontend.parameters()):
        size = max(size, WINDOWS_PER_PASS[torch.device(device).type])

    def features_of(windows: list[np.ndarray]) -> np.ndarray:
        waveforms = [torch.from_numpy(window).to(device) for window in windows]
        return frontend.of_clips(waveforms, length).half().cpu().numpy()

    def hear(excerpt: Excerpt) -> Heard | np.ndarray:
        """A clip of one window is left as samples, to go with the others of its group."""
        windows, weights = cut(read_audio(excerpt.path, rate, excerpt.start, excerpt.stop), length)
        if len(windows) == 1:
            return windows[0]
        return Heard(np.concatenate(list(map(features_of, in_groups(windows, size)))), weights)

    @torch.no_grad()
    def compute(group: Sequence[Excerpt]) -> list[Heard | SedmetaError]:
        clips = [attempt(hear, excerpt) for excerpt in group]
        short = [clip for clip in clips if isinstance(clip, np.ndarray)]
        features, whole = iter(features_of(short)[:, None] if short else ()), np.ones(1)
        return [Heard(next(features), whole) if isinstance(c, np.ndarray) else c for c in clips]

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
