"""CLAP cut before its last stage: the feature store keeps what lies below, and the rest trains."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from sedmeta.backbones.pretrained.families import family_of, require_clap
from sedmeta.backbones.pretrained.frozen import HuggingFaceEmbeddings
from sedmeta.core.module_config import RecordsArguments


class ClapLowerStages(HuggingFaceEmbeddings):
    """All of CLAP but its last stage, frozen, as the front end of `ClapLastStage`.

    Args:
        model: A name on huggingface.co, or a folder.
        bfloat16: Compute in it, where the hardware does so quickly.
    """

    def __init__(self, model: str, bfloat16: bool = True) -> None:
        super().__init__(model, exact_step=False, bfloat16=bfloat16)
        require_clap(self.family, type(self).__name__)
        tower: Any = self.frozen["encoder"].audio_encoder
        del tower.layers[-1]

    def forward(self, waveform: Tensor) -> Tensor:
        """`(samples,)` to `(width, patches)`, with the patches of one window after another."""
        return self.of_clip(waveform, len(waveform))

    def of_clips(self, waveforms: Sequence[Tensor], samples: int) -> Tensor:
        """`(clips, width, patches)`. A clip with fewer windows than `samples` have repeats them."""
        second = 1 / self.sample_rate
        count = len(self.family.windows(torch.empty(samples, device="meta"), second))
        clips = [self.family.windows(waveform[:samples], second) for waveform in waveforms]
        windows = [own[index % len(own)] for own in clips for index in range(count)]
        return torch.stack(list(self._hear(windows))).unflatten(0, (-1, count)).flatten(1, 2).mT

    def _run(self, encoder: nn.Module, inputs: Tensor) -> Tensor:
        tower: Any = encoder.audio_encoder
        frames = tower.batch_norm(inputs[..., None]).transpose(1, 3)
        patches = tower.patch_embed(tower.reshape_mel2img(frames), [])
        for stage, grid in zip(tower.layers, tower.input_resolutions, strict=False):
            patches = stage(patches, grid)[0]
        return patches


class ClapLastStage(RecordsArguments, nn.Module):
    """CLAP's last stage as a backbone for whole clips, over `ClapLowerStages` of the same model.

    Args:
        model: A name on huggingface.co, or a folder.
    """

    def __init__(self, model: str) -> None:
        super().__init__()
        tower: Any = (
            require_clap(family_of(model), type(self).__name__).load_encoder().audio_encoder
        )
        self.stage, self.norm, self.grid = tower.layers[-1], tower.norm, tower.input_resolutions[-1]
        self.train()

    def forward(self, patches: Tensor) -> Tensor:
        """`(batch, width, patches)` to `(batch, 1, width)`."""
        windows = patches.mT.unflatten(1, (-1, self.grid[0] * self.grid[1])).flatten(0, 1)
        heard = self.norm(self.stage(windows.contiguous(), self.grid)[0])
        return heard.unflatten(0, (len(patches), -1)).mean((1, 2))[:, None]
