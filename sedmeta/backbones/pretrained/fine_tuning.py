"""A whole pretrained encoder as the backbone, and the front end that feeds it."""

import torch
from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd
from sedmeta.backbones.pretrained.families import Padding, family_of
from sedmeta.core.module_config import RecordsArguments


class HuggingFaceFeatures(FrontEnd):
    """The input that a pretrained model expects, for the clip alone.

    Args:
        model: A name on huggingface.co, or a folder.
        padding: What follows a short clip: what the `model`'s own pipeline puts there, or silence.
    """

    def __init__(self, model: str, padding: Padding = "model") -> None:
        super().__init__()
        self.family = family_of(model, padding)
        self.sample_rate, self.frame_seconds = self.family.sample_rate, self.family.frame_seconds

    def forward(self, waveform: Tensor) -> Tensor:
        """`(samples,)` to `(bands, frames)`."""
        windows = self.family.windows(waveform, 1 / self.sample_rate)
        return torch.cat([self.family.features(window) for window in windows], 1)


class HuggingFaceEncoder(RecordsArguments, nn.Module):
    """A backbone to fine-tune. Its front end is `HuggingFaceFeatures` of the same model.

    Args:
        model: A name on huggingface.co, or a folder.
        padding: What follows a short clip: what the `model`'s own pipeline puts there, or silence.
        exact_step: Tell a detector the model's own time step, so that it need not estimate one.
    """

    def __init__(self, model: str, padding: Padding = "model", exact_step: bool = True) -> None:
        super().__init__()
        self.family = family_of(model, padding)
        self.encoder = self.family.load_encoder().train()
        self.step_seconds = self.family.step_seconds if exact_step else None

    def forward(self, features: Tensor) -> Tensor:
        """`(batch, bands, frames)` to `(batch, steps, width)`, a window at a time."""
        family, steps = self.family, []
        for window in family.windows(features, family.frame_seconds):
            heard = family.all_steps(self.encoder, family.filled(window))
            steps.append(heard[:, : family.own_steps(window.shape[2])])
        return torch.cat(steps, 1)
