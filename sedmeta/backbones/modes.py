"""Which of a backbone's layers are in training mode, and which keep their statistics."""

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm


def norm_layers(module: nn.Module) -> list[_BatchNorm]:
    """All its batch-norm layers."""
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm)]


def is_frozen(norm: _BatchNorm) -> bool:
    """Whether the layer has weights, and they do not train."""
    return norm.affine and not norm.weight.requires_grad


class LayerModes:
    """Keeps in eval mode the layers that their author put there, and frozen batch norm."""

    def __init__(self, backbone: nn.Module) -> None:
        self.backbone = backbone
        self.in_eval: set[str] = set()  # by the author's wish
        self._frozen: set[_BatchNorm] = set()
        self.note_wishes()

    def note_wishes(self) -> None:
        """A layer in eval mode within a backbone in training mode is meant to stay so."""
        if self.backbone.training:
            self.in_eval |= {
                name
                for name, layer in self.backbone.named_modules()
                if not layer.training and layer not in self._frozen
            }

    def keeps_statistics(self) -> set[nn.Module]:
        """The batch-norm layers that use their stored statistics in training too."""
        return {
            layer
            for name, layer in self.backbone.named_modules()
            if isinstance(layer, _BatchNorm) and (name in self.in_eval or is_frozen(layer))
        }

    def start_training(self) -> None:
        """Give every layer its mode."""
        self._frozen = set()
        for name, layer in self.backbone.named_modules():
            layer.training = name not in self.in_eval
        self.follow_freezing()

    def follow_freezing(self, also_frozen: frozenset[int] = frozenset()) -> None:
        """Switch the batch norm that was frozen or thawed since the last call, and no other.

        `also_frozen` holds the `id` of parameters that get no updates for now.
        """
        frozen = {
            layer
            for name, layer in self.backbone.named_modules()
            if isinstance(layer, _BatchNorm)
            and name not in self.in_eval
            and (is_frozen(layer) or id(layer.weight) in also_frozen)
        }
        for layer in frozen ^ self._frozen:
            layer.training = layer not in frozen
        self._frozen = frozen
