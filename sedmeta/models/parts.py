"""A model's parts: those that options name, and users' modules beside the backbone."""

from typing import TYPE_CHECKING

from torch import nn

from sedmeta.core.errors import require, some_of, suggestion

if TYPE_CHECKING:
    from sedmeta.models.base import Model


def parameters_of(model: Model, part: str) -> list[nn.Parameter]:
    """Of `backbone`, of a layer within it such as `backbone.convs.0`, or of `head`: all else."""
    layers = {f"backbone.{name}".rstrip("."): m for name, m in model.backbone.named_modules()}
    if part == "head":
        in_backbone = set(model.backbone.parameters())
        return [parameter for parameter in model.parameters() if parameter not in in_backbone]
    require(
        part in layers,
        f"The model has no part {part}.{suggestion(part, ['head', *layers])} The parts are head, "
        "backbone, and the backbone's layers: "
        f"{some_of(f'backbone.{name}' for name, _ in model.backbone.named_children())}.",
    )
    return list(layers[part].parameters())


def require_no_weights(**plug_ins: nn.Module | None) -> None:
    """Refuse a plug-in that expects to be trained."""
    for name, module in plug_ins.items():
        require(
            module is None or not any(p.requires_grad for p in module.parameters()),
            f"The {name} cannot have trainable parameters: no gradient reaches them.",
        )
