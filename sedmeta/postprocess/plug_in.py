"""Running a user's own post-processing."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from sedmeta.core.errors import require
from sedmeta.core.events import FrameScores


@torch.no_grad()
def postprocessed(module: nn.Module, scores: FrameScores, like: Tensor) -> FrameScores:
    """`module` on each whole clip's `(1, steps, classes)`, with the device and type of `like`."""
    clips = []
    for values in np.split(scores.values, scores.starts[1:]):
        given = torch.tensor(values)[None].to(like)
        result = module(given)
        require(
            isinstance(result, Tensor) and result.shape == given.shape,
            f"The postprocess {type(module).__name__} must return scores in the shape that it is "
            f"given, (1, steps, classes) = {tuple(given.shape)}.",
        )
        clips.append(result[0].float().cpu().numpy())
    return replace(scores, values=np.concatenate(clips))
