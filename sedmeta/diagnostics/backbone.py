"""`sedmeta check --backbone`: try a module in all the ways that the methods will use it."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from sedmeta.algorithms.inner_loop import InnerLoop
from sedmeta.algorithms.meta_gradient import FlatNetwork, InnerStep
from sedmeta.algorithms.trials import vmap_trial
from sedmeta.backbones.contract import evaluating, measure, require_time_before_width
from sedmeta.backbones.modes import LayerModes
from sedmeta.backbones.pooling import MeanPooling
from sedmeta.core.errors import SedmetaError, require, some_of
from sedmeta.core.module_config import describe, rebuild
from sedmeta.corpora.check import CheckReport
from sedmeta.heads.classifier import EpisodeClassifier


def check_backbone(
    class_path: str, init_args: dict[str, Any] | None = None, bands: int = 128, frames: int = 157
) -> CheckReport:
    """What the backbone makes of input `(batch, bands, frames)`, and all that is wrong with it."""
    report = CheckReport({"backbone": class_path})
    require("." in class_path, f"Name the class with its module, as in my_networks.{class_path}.")
    try:
        backbone = rebuild(
            {"class_path": class_path, "init_args": init_args or {}},
            [class_path.rpartition(".")[0]],
        )
    except TypeError as error:
        raise SedmetaError(f"{class_path} cannot be built: {error}. See --init_args.") from error
    LayerModes(backbone).start_training()
    try:
        steps, width = measure(backbone, bands, frames)
        require_time_before_width(backbone, bands, frames)
        describe(backbone)
    except SedmetaError as error:
        report.problems.append(str(error))
        return report
    trainable = {name: p for name, p in backbone.named_parameters() if p.requires_grad}
    total = sum(parameter.numel() for parameter in backbone.parameters())
    report.counts["shape"] = f"(batch, {bands}, {frames}) to (batch, {steps}, {width})"
    report.counts["parameters"] = (
        f"{total:,}, of which {sum(p.numel() for p in trainable.values()):,} train"
    )
    if steps == 1:
        report.notes.append("It gives one step for a clip, so it can classify but not detect.")

    clips = torch.randn(4, bands, frames, generator=torch.Generator().manual_seed(0))
    trials: dict[str, Callable[[], None]] = {
        "gradient": lambda: _find_unused(backbone, trainable, clips, report),
        "first order": lambda: _adapt(backbone, width, clips, False, report),
        "second order": lambda: _adapt(backbone, width, clips, True, report),
        "curvature": lambda: _compare_curvature(backbone, list(trainable), clips),
    }
    for name, trial in trials.items():
        try:
            trial()
            report.counts[name] = "works"
        except Exception as error:  # whatever the user's code raises is the finding
            report.counts[name] = "fails"
            remedy = (
                " Use --model.second_order false." if name in ("second order", "curvature") else ""
            )
            report.problems.append(f"{name}: {str(error).rstrip('.')}.{remedy}")
    return report


def _find_unused(
    backbone: nn.Module, trainable: dict[str, nn.Parameter], clips: Tensor, report: CheckReport
) -> None:
    if not trainable:
        return
    output = backbone(clips.clone())
    require(output.requires_grad, "no gradient reaches the parameters. Look for detach or no_grad")
    gradients = torch.autograd.grad(
        output.square().sum(), list(trainable.values()), allow_unused=True
    )
    if unused := [
        name for name, gradient in zip(trainable, gradients, strict=True) if gradient is None
    ]:
        report.notes.append(f"These parameters are unused, and will not learn: {some_of(unused)}.")


def _adapt(
    backbone: nn.Module, width: int, clips: Tensor, second_order: bool, report: CheckReport
) -> None:
    classifier = EpisodeClassifier(LayerModes(copy.deepcopy(backbone)), MeanPooling(), dropout=0)
    classifier.size_to(width, ways=2)
    inner_loop, task = InnerLoop(classifier, 2, 0.01, 0), (clips[None], torch.tensor([0, 0, 1, 1]))
    gradients, _, _ = inner_loop.meta_gradients(*task, *task, second_order)
    require(gradients.isfinite().all(), "the meta-gradient is NaN or infinite")
    if not second_order:
        try:
            vmap_trial(inner_loop, clips.unflatten(0, (2, 2)), fast=True)
        except RuntimeError:
            report.notes.append(
                "It does not run under vmap, so a GPU will take one task at a time."
            )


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
