"""Computing a clip's vector once in an evaluation, where thousands of tasks share a few hundred."""

from collections.abc import Callable

import torch
from torch import Tensor

_VALUES_PER_PASS = {"cpu": 400_000, "cuda": 5_000_000}


@torch.no_grad()
def in_small_passes(
    embed: Callable[[Tensor], Tensor], features: Tensor, device: torch.device
) -> Tensor:
    """`(..., width)`, from `embed` on a few of the clips `(..., bands, frames)` at a time."""
    clips = features.flatten(0, -3)
    size = max(1, _VALUES_PER_PASS[device.type] // clips.shape[1:].numel())
    vectors = torch.cat([embed(part.to(device)) for part in clips.split(size)])
    return vectors.unflatten(0, features.shape[:-2])


class KnownClips(dict[int, Tensor]):
    """Vectors by the clips' ids. A negative id is not met again."""

    def vectors(self, embed: Callable[[Tensor], Tensor], features: Tensor, ids: Tensor) -> Tensor:
        """`(tasks, clips, width)` of `(tasks, clips, bands, frames)`. It embeds only new ones."""
        numbers = ids.flatten().tolist()
        new = {number: place for place, number in enumerate(numbers) if number not in self}
        if new:
            clips = features.flatten(0, 1)[list(new.values())]
            self.update(zip(new, in_small_passes(embed, clips, features.device), strict=True))
        found = [self.pop(number) if number < 0 else self[number] for number in numbers]
        return torch.stack(found).unflatten(0, ids.shape)
