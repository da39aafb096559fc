"""Which of a checkpoint's weights fit another method, for a warm start."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from sedmeta.checkpoints.reading import Checkpoint
from sedmeta.core.errors import some_of

_BACKBONE = re.compile(r"^(classifier\.|networks\.student\.)?backbone\.")
_HEADS_NORM = re.compile(r"^(classifier\.norm|head\.2)\.")  # MAML's, and the embedding methods'
# These follow from the other weights and from validation.
_DERIVED = re.compile(
    r"(networks\.teacher|self_training|encoder)\.|(chosen|thresholds|smoothings|centre)$"
)
_BY_CLASS = re.compile(r"(networks\.student\.(linear|attention)|linear)\.(weight|bias)$")


@dataclass
class Match:
    """New values by the method's own names, and the account of them."""

    weights: dict[str, Tensor] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)  # the method's, with no match
    shared_classes: list[str] = field(default_factory=list)

    def count(self, names: Collection[str], in_backbone: bool) -> int:
        """How many of `names` are the backbone's, or else the head's."""
        own = (name for name in names if not name.startswith("frontend."))
        return sum(bool(_BACKBONE.match(name)) == in_backbone for name in own)

    def __str__(self) -> str:
        parts = [
            f"{(taken := self.count(self.weights, in_backbone))} of the {part}'s "
            f"{taken + self.count(self.left, in_backbone)} tensors"
            for part, in_backbone in {"backbone": True, "head": False}.items()
        ]
        if any(name.startswith("frontend.") for name in self.weights):
            parts.append("the front end's statistics")
        if self.shared_classes:
            parts.append(f"the outputs for {some_of(self.shared_classes)}")
        return ", ".join(parts) + (f". New: {some_of(self.left)}" if self.left else "")


def match_weights(
    checkpoint: Checkpoint, state: Mapping[str, Tensor], classes: Sequence[str], same_frontend: bool
) -> Match:
    """Tensors of the same name and shape. Layers with a row for each class match row by row."""
    offered, match = _tested_weights(checkpoint["state_dict"]), Match()
    known = checkpoint["sedmeta"]["summary"]["classes"]
    for name, own in state.items():
        if _DERIVED.match(name) or (name.startswith("frontend.") and not same_frontend):
            continue
        theirs = offered.get(_common_name(name))
        if theirs is not None and _BY_CLASS.match(name) and theirs.shape[1:] == own.shape[1:]:
            match.shared_classes = [label for label in classes if label in known]
            rows, given = own.clone().unflatten(0, (len(classes), -1)), theirs.chunk(len(known))
            kinds = min(rows.shape[1], len(given[0]))  # a class's own row, then its shifts'
            for label in match.shared_classes:
                rows[classes.index(label), :kinds] = given[known.index(label)][:kinds]
            theirs = rows.flatten(0, 1) if match.shared_classes else None
        if theirs is not None and theirs.shape == own.shape:
            match.weights[name] = theirs
        else:
            match.left.append(name)
    return match


def _tested_weights(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """With a detector's chosen network as its student, and every backbone under one name."""
    state = dict(state)
    if int(state.get("chosen", 0)):
        state |= {
            k.replace("networks.teacher.", "networks.student."): v
            for k, v in state.items()
            if k.startswith("networks.teacher.")
        }
    return {_common_name(name): values for name, values in state.items()}


def _common_name(name: str) -> str:
    return _HEADS_NORM.sub("norm.", _BACKBONE.sub("backbone.", name))
