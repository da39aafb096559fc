"""`sedmeta check --backbone`: try a module in all the ways that the methods will use it."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from sedmeta.algorithms.inner_loop import InnerLoop
from sedmeta.algorithms.meta_gradient import FlatNetwork, InnerStep
from sedmeta.backbones.contract import evaluating, measure, settle_modes
from sedmeta.backbones.pooling import MeanPooling
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.core.module_config import describe, rebuild
from sedmeta.corpora.check import CheckReport
from sedmeta.heads.classifier import EpisodeClassifier


def check_backbone(
    class_path: str, init_args: dict[str, Any] | None = None, bands: int = 128, frames: int = 157
) -> CheckReport:
    """What the backbone makes of input `(batch, bands, frames)`, and all that is wrong with it."""
    survey = CheckReport({"backbone": class_path})
    require("." in class_path, f"Name the class with its module, as in my_networks.{class_path}.")
    try:
        backbone = rebuild(
            {"class_path": class_path, "init_args": init_args or {}},
            [class_path.rpartition(".")[0]],
        )
    except TypeError as error:
        raise SedmetaError(f"{class_path} cannot be built: {error}. See --init_args.") from error
    settle_modes(backbone)
    try:
        steps, width = measure(backbone, bands, frames)
        describe(backbone)
    except SedmetaError as error:
        survey.problems.append(str(error))
        return survey
    trainable = {name: p for name, p in backbone.named_parameters() if p.requires_grad}
    total = sum(parameter.numel() for parameter in backbone.parameters())
    survey.counts["shape"] = f"(batch, {bands}, {frames}) to (batch, {steps}, {width})"
    survey.counts["parameters"] = (
        f"{total:,}, of which {sum(p.numel() for p in trainable.values()):,} train"
    )
    if steps == 1:
        survey.notes.append("It gives one step for a clip, so it can classify but not detect.")

    clips = torch.randn(4, bands, frames, generator=torch.Generator().manual_seed(0))
    trials: dict[str, Callable[[], None]] = {
        "gradient": lambda: _find_unused(backbone, trainable, clips, survey),
        "first order": lambda: _adapt(backbone, width, clips, False, survey),
        "second order": lambda: _adapt(backbone, width, clips, True, survey),
        "curvature": lambda: _compare_curvature(backbone, list(trainable), clips),
    }
    for name, trial in trials.items():
        try:
            trial()
            survey.counts[name] = "works"
        except Exception as error:  # whatever the user's code raises is the finding
            survey.counts[name] = "fails"
            remedy = (
                " Use --model.second_order false." if name in ("second order", "curvature") else ""
            )
            survey.problems.append(f"{name}: {str(error).rstrip('.')}.{remedy}")
    return survey


def _find_unused(
    backbone: nn.Module, trainable: dict[str, nn.Parameter], clips: Tensor, survey: CheckReport
) -> None:
    if not trainable:
        return
    output = backbone(clips)
    require(output.requires_grad, "no gradient reaches the parameters. Look for detach or no_grad")
    gradients = torch.autograd.grad(
        output.square().sum(), list(trainable.values()), allow_unused=True
    )
    if unused := [
        name for name, gradient in zip(trainable, gradients, strict=True) if gradient is None
    ]:
        survey.notes.append(f"These parameters are unused, and will not learn: {some_of(unused)}.")


def _adapt(
    backbone: nn.Module, width: int, clips: Tensor, second_order: bool, survey: CheckReport
) -> None:
    classifier = EpisodeClassifier(copy.deepcopy(backbone), MeanPooling(), width, 2, dropout=0)
    task = clips[None], torch.tensor([0, 0, 1, 1])
    gradients, _, _ = InnerLoop(classifier, 2, 0.01, 0).meta_gradients(*task, *task, second_order)
    require(gradients.isfinite().all(), "the meta-gradient is NaN or infinite")
    if not (second_order or classifier.survives_vmap(clips)):
        survey.notes.append("It does not run under vmap, so a GPU will take one task at a time.")


def _compare_curvature(backbone: nn.Module, names: list[str], clips: Tensor) -> None:
    """A custom backward may run twice without complaint and still be wrong."""
    if not names:
        return
    network = FlatNetwork(copy.deepcopy(backbone).double(), names)

    def at(weights: Tensor, twice: bool) -> InnerStep:
        return InnerStep(
            lambda w, _: network(w, clips.double(), second_order=twice).sin().mean(), weights, twice
        )

    with evaluating(network.module):
        weights = network.weights()
        direction = torch.randn_like(weights)
        product = at(weights, True).hessian_times(direction)
        # So short a step crosses no ReLU's kink.
        above, below = (at(weights + step * direction, False).gradient for step in (1e-10, -1e-10))
    error = ((above - below) / 2e-10 - product).norm() / product.norm().clamp(min=1e-6)
    require(error < 0.05, f"second derivatives are {error:.0%} off their finite differences")
