"""The trial pass that measures a backbone and holds it to the contract."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sedmeta.core.errors import SedmetaError, require
from sedmeta.ops.tape import Tape
from sedmeta.ops.task_axis import EpisodeOperations
from sedmeta.ops.unrolled import weights_in_place


class OutputShape(NamedTuple):
    """What a backbone gives for one clip."""

    steps: int
    width: int


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Eval mode, after which every layer has its own mode back."""
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for layer, training in modes:
            layer.training = training


def output_shape(backbone: nn.Module, bands: int, frames: int) -> OutputShape:
    """What `backbone` makes of clips of this size, from one small pass."""
    with Tape().recording():
        output = _trial_pass(backbone, _noise(backbone, 2, bands, frames))
    return OutputShape(*output.shape[1:])


def _noise(backbone: nn.Module, *shape: int) -> Tensor:
    like = next(backbone.parameters(), torch.empty(0))
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(like)


def _trial_pass(backbone: nn.Module, clips: Tensor, one_task: bool = False) -> Tensor:
    name, operations = type(backbone).__name__, EpisodeOperations(one_task)
    with torch.no_grad(), evaluating(backbone), weights_in_place(backbone), operations:
        try:
            output = backbone(clips.clone())
        except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
            raise SedmetaError(
                f"The backbone {name} fails on features of shape (batch, bands, frames) = "
                f"{tuple(clips.shape)}: {error}"
            ) from error
    is_tensor = isinstance(output, Tensor)
    require(
        is_tensor and output.dim() == 3 and len(output) == len(clips) and output.numel(),
        f"The backbone {name} must return (batch, steps, width); for a batch of {len(clips)} it "
        f"gave {tuple(output.shape) if is_tensor else f'a {type(output).__name__}'}.",
    )
    require(output.isfinite().all(), f"The backbone {name} returns NaN or infinite values.")
    return output


def measure(backbone: nn.Module, bands: int, frames: int) -> OutputShape:
    """As `output_shape`, with further passes that say what is wrong if it breaks the contract."""
    name, tape = type(backbone).__name__, Tape()
    clips, others = _noise(backbone, 2, 3, bands, frames)
    others = torch.stack([3 * others[0] + 1, clips[1], 3 * others[2] - 1])
    with tape.recording():
        output = _trial_pass(backbone, clips)
    with tape.replaying():
        among_others = _trial_pass(backbone, others)
    with tape.replaying():
        channels_last = _trial_pass(backbone, clips, one_task=True)
    require(
        (output[1] - among_others[1]).abs().max() <= 1e-4 * output.abs().max(),
        f"In eval mode, {name}'s output for a clip changes with the other clips in the batch, or "
        "by chance. Look for a missing batch_first=True, a mean over the batch, or a dropout call "
        "that ignores self.training.",
    )
    require(
        (output - channels_last).abs().max() <= 1e-2 * output.abs().max(),
        f"{name}'s output depends on the memory layout of its convolutions. Look for a view that "
        "is changed in place, and use the result of that change instead.",
    )
    return OutputShape(*output.shape[1:])


def require_time_before_width(backbone: nn.Module, bands: int, frames: int) -> None:
    """Refuse a backbone whose last axis, and not its middle one, grows with the clip."""
    whole = measure(backbone, bands, frames)
    try:
        half = measure(backbone, bands, (frames + 1) // 2)
    except SedmetaError:
        return  # it takes clips of one length only, so there is no telling
    require(
        half.width == whole.width or half.steps != whole.steps or whole.steps == 1,
        f"The backbone {type(backbone).__name__} must return (batch, steps, width), but time is on "
        "the last axis of its output. End its forward with .transpose(1, 2).",
    )
