"""The small CRNN of MetaAudio and the MAML-GB paper, with a task-batched form."""

import functools
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedmeta.core.errors import require_at_least
from sedmeta.core.module_config import RecordsArguments
from sedmeta.ops.cpu.blocks import can_fuse, conv_block
from sedmeta.ops.cpu.convolution import conv2d
from sedmeta.ops.cpu.first_block import first_block, patch_moments, with_margin
from sedmeta.ops.cpu.launch import kernels_take
from sedmeta.ops.cpu.norm_block import Statistics, map_moments, norm_block
from sedmeta.ops.cpu.pooling import Pooling
from sedmeta.ops.precision import compute_dtype, full_precision, widened
from sedmeta.ops.tape import tape_is_replaying, tape_is_running, taped
from sedmeta.ops.task_axis import Weights, below, episode_norm, over_tasks

_EPS = 1e-5


class Patches(NamedTuple):
    """The input's 3x3 neighbourhoods, which stay the same through the inner loop."""

    centred: Tensor  # (tasks, clips, bands, frames, 9), padded to 16 on a GPU
    mean: Tensor  # (tasks, 9, 1)
    covariance: Tensor  # (tasks, 9, 9)


class Padded(NamedTuple):
    """The same for a CPU's kernels, which read the patches from the input itself."""

    features: Tensor  # (tasks, clips, bands + 2, frames + 2)
    mean: Tensor
    covariance: Tensor


class FewShotCRNN(RecordsArguments, nn.Module):
    """Blocks of convolution, batch norm, ReLU and max-pooling, then an RNN with a residual.

    Args:
        width: Channels of every layer.
        blocks: Number of blocks.
        pool: Each block pools this many bands and frames, or as many as are left.
        whole_clip: Keep the bands and frames that do not fill a pool window. The paper drops
            them, and so never hears the last 1.1 s of a 5 s clip.
    """

    capturable = True
    uses_triton = False
    """Set by the method, once the kernel has passed its check."""

    def __init__(
        self, width: int = 64, blocks: int = 4, pool: int = 3, whole_clip: bool = True
    ) -> None:
        super().__init__()
        require_at_least(1, width=width, blocks=blocks, pool=pool)
        self.pool, self.whole_clip = pool, whole_clip
        self.convs = nn.ModuleList(
            nn.Conv2d(width if block else 1, width, 3, padding=1) for block in range(blocks)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width, _EPS) for _ in range(blocks))
        self.rnn = nn.RNN(width, width, batch_first=True)

    def forward(self, features: Tensor) -> Tensor:
        """`(batch, bands, frames)` to `(batch, steps, width)`."""
        maps = features[..., None].permute(0, 3, 1, 2)  # channels last
        for conv, norm in zip(self.convs, self.norms, strict=True):
            pooling = self._pooling(*maps.shape[2:])
            if can_fuse(maps, norm, pooling):
                maps = conv_block(maps, conv, norm, pooling)
            else:
                maps = pooling.plain(norm(conv(maps)))
        steps = widened(maps.amax(2).mT)
        with full_precision(steps.device):
            return steps + self.rnn(steps)[0]

    def prepare_tasks(self, features: Tensor) -> Patches | Padded:
        """The patches of `(tasks, clips, bands, frames)`, and their statistics."""
        bands, frames = features.shape[2:]
        if kernels_take(features) and self._pooling(bands, frames).is_supported:
            padded = with_margin(features)
            return Padded(padded, *patch_moments(padded))
        # Queries take their statistics from a tape. Centring them together would let one
        # query change another's rounding.
        alone = tape_is_replaying()
        padded = F.pad(features.to(compute_dtype(features)) if alone else features, (1, 1, 1, 1))
        shifts = [padded[..., i : i + bands, j : j + frames] for i in range(3) for j in range(3)]
        taps = torch.stack(shifts, 2).flatten(3)  # (tasks, clips, 9, positions)
        if alone:
            mean = covariance = features.new_zeros(len(features), 9, 1)
        else:
            mean = taps.mean((1, 3))[..., None]
            taps -= mean[:, None]
            with full_precision(features.device):
                covariance = (taps @ taps.mT).mean(1) / (bands * frames)
        centred = taps.to(compute_dtype(features)).mT.unflatten(2, (bands, frames))
        # Tensor cores want rows of 16.
        centred = F.pad(centred, (0, 7)) if features.is_cuda else centred
        return Patches(centred, mean, covariance)

    def forward_tasks(self, weights: Weights, prepared: Patches | Padded) -> Tensor:
        """`(tasks, clips, steps, width)`. Tasks lie side by side as groups of channels.

        The convolutions' biases are left out: batch norm subtracts them again.
        """
        tasks = len(prepared.mean)
        maps = self.first_block(weights, prepared)
        for block in range(1, len(self.convs)):
            kernel = weights[f"convs.{block}.weight"].flatten(0, 1)
            kernel = kernel.to(maps.dtype, memory_format=torch.channels_last)
            gain, shift = (
                weights[f"norms.{block}.{name}"].flatten() for name in ("weight", "bias")
            )
            maps = conv2d(maps, kernel, padding=1, groups=tasks)
            pooling = self._pooling(*maps.shape[2:])
            if isinstance(prepared, Padded):
                moments = taped(functools.partial(map_moments, maps))
                statistics = Statistics(*moments, _EPS, are_own=not tape_is_running())
                maps = norm_block(maps, statistics, pooling, gain, shift)
            else:
                maps = pooling.plain(episode_norm(maps, gain, shift, _EPS))
        steps = widened(maps.amax(2)).unflatten(1, (tasks, -1)).permute(1, 0, 3, 2)
        with full_precision(steps.device):
            return steps + over_tasks(self.rnn, below(weights, "rnn"), steps)

    @property
    def fits_the_triton_kernel(self) -> bool:
        """Whether the first block's channels and pool window fit one of the kernel's tiles."""
        return self.rnn.hidden_size <= 128 and self.pool <= 4

    def first_block(self, weights: Weights, patches: Patches | Padded) -> Tensor:
        """`(clips, tasks * width, bands, frames)`, pooled.

        The batch statistics follow from those of the patches and fold into the kernel, so the
        full-size map is only written once and pooled.
        """
        kernel = weights["convs.0.weight"].flatten(2)
        with full_precision(kernel.device):
            own_mean = kernel @ patches.mean
            mean = taped(lambda: own_mean)
            variance = taped(lambda: (kernel @ patches.covariance * kernel).sum(2, keepdim=True))
        scale = weights["norms.0.weight"][..., None] * (variance + _EPS).rsqrt()
        if isinstance(patches, Padded):
            shift = weights["norms.0.bias"] - (scale * mean).squeeze(2)
            pooling = self._pooling(*(size - 2 for size in patches.features.shape[2:]))
            return first_block(patches.features, kernel * scale, shift, pooling)
        taps = patches.centred.shape[-1]
        shift = weights["norms.0.bias"] + (scale * (own_mean - mean)).squeeze(2)
        folded = F.pad(kernel * scale, (0, taps - 9)).to(patches.centred.dtype).mT
        grouped = self._pooled_product(patches.centred, folded).flatten(3)
        return (grouped + shift.flatten().to(grouped.dtype)).relu().permute(0, 3, 1, 2)

    def _pooled_product(self, patches: Tensor, kernel: Tensor) -> Tensor:
        """`(clips, pooled bands, pooled frames, tasks, width)`."""
        tasks, clips, bands, frames, _ = patches.shape
        window = self._pooling(bands, frames).window
        if self.uses_triton and patches.dtype == torch.bfloat16:
            from sedmeta.ops.fused_first_block import pooled_product

            return pooled_product(patches, kernel, window, self.whole_clip)
        maps = torch.bmm(patches.flatten(0, 1).flatten(1, 2), kernel.repeat_interleave(clips, 0))
        maps = maps.unflatten(1, (bands, frames)).permute(0, 3, 1, 2)
        pooled = F.max_pool2d(maps, window, ceil_mode=self.whole_clip)
        # Reshaped with channels last throughout, or the gradient would come back in another layout.
        return pooled.permute(0, 2, 3, 1).unflatten(0, (tasks, clips)).movedim(0, 3)

    def _pooling(self, bands: int, frames: int) -> Pooling:
        return Pooling((min(self.pool, bands), min(self.pool, frames)), True, self.whole_clip)
