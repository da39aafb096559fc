"""How much of the unlabelled audio holds each class, and so which clips to call positive.

A teacher's scores in a new domain say little, but their order says much. Take the score that half
of a class's labelled clips reach: if a tenth of the unlabelled clips reach it too, about a fifth
of them hold the class. Labelled clips without the class show how many would reach it anyway.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sedmeta.core.errors import some_of

_BINS, _LARGEST_LOGIT = 256, 12
_MEMORY = (512, 64, 512)  # in clips: the unlabelled, and the labelled with a class and without
_FEWEST_EXAMPLES = 4
_LEAST_CONTRAST = 0.25  # between the labelled clips with a class and without, or it is not learnt
_POSITIVE = 0.6  # of a class's share: its clearest clips
_NEVER_NEGATIVE = 0.05  # of the clips, however rare the class seems
_GROWTH, _HEADROOM = 1.5, 0.02


class ClassShares(nn.Module):
    """Running histograms of the teacher's peak scores, for each of `classes`."""

    counts: Tensor  # (3, classes, bins), of the kinds of clip in `_MEMORY`
    ceiling: Tensor  # (classes,)

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("counts", torch.zeros(3, classes, _BINS))
        self.register_buffer("ceiling", torch.ones(classes))

    def count(self, unlabelled: Tensor, labelled: Tensor, holds: Tensor, lacks: Tensor) -> Tensor:
        """`(3, classes, bins)`, from peaks `(clips, classes)` and masks of the labelled ones."""
        bins = torch.arange(_BINS, device=labelled.device)
        own, known = (_bin(peaks)[..., None] == bins for peaks in (unlabelled, labelled))
        kinds = own, known & holds[..., None], known & lacks[..., None]
        return torch.stack([kind.sum(0) for kind in kinds]).to(self.counts.dtype)

    def update(self, counts: Tensor, is_untaught: bool) -> None:
        """Add a batch's `count`, and forget as many older clips.

        A network that learns from its own mistakes finds ever more of them. So the shares that it
        gives while it `is_untaught` limit the later ones.
        """
        for held, new, memory in zip(self.counts, counts, _MEMORY, strict=True):
            held.mul_((1 - 1 / memory) ** new.sum(1, keepdim=True)).add_(new)
        if is_untaught:
            self.ceiling.copy_(_GROWTH * self.estimate()[0] + _HEADROOM)

    def estimate(self) -> tuple[Tensor, Tensor]:
        """Each class's share `(classes,)`, and whether the teacher knows the class well enough."""
        reaching = self._reaching()
        median = (reaching[1] >= 0.5).sum(1, keepdim=True).sub(1).clamp(min=0)
        found, true, false = reaching.gather(2, median.expand(3, -1, -1))[..., 0]
        is_known = (self.counts[1].sum(1) >= _FEWEST_EXAMPLES) & (true - false >= _LEAST_CONTRAST)
        shares = (found - false) / (true - false).clamp(min=_LEAST_CONTRAST)
        return shares.clamp(0, 1) * is_known, is_known

    def sort(self, peaks: Tensor) -> tuple[Tensor, Tensor]:
        """Which unlabelled clips `(clips, classes)` are positive, and which negative."""
        shares, is_known = self.estimate()
        ranks = self._reaching()[0].T.gather(0, _bin(peaks))
        # Twice a small share is spared, as the teacher misses many of a class's clips.
        spared = 1 - (1 - shares).square() * (1 - _NEVER_NEGATIVE)
        return ranks < _POSITIVE * shares.minimum(self.ceiling), (ranks > spared) & is_known

    def account(self, classes: Sequence[str]) -> str:
        """A sentence with the highest shares."""
        shares = sorted(zip(self.estimate()[0].tolist(), classes, strict=True), reverse=True)
        listed = some_of((f"{name} {share:.0%}" for share, name in shares), 12)
        return f"The teacher finds the classes in these shares of the unlabelled windows: {listed}."

    def _reaching(self) -> Tensor:
        """`(3, classes, bins)`: the share of clips in each bin or a higher one."""
        counts = self.counts.flip(2).cumsum(2).flip(2)
        return counts / counts[..., :1].clamp(min=1e-9)


def _bin(scores: Tensor) -> Tensor:
    place = (scores.logit() / _LARGEST_LOGIT + 1) / 2 * _BINS
    return place.nan_to_num().clamp(0, _BINS - 1).long()
