"""Meta-Curvature (Park and Oliva, 2019): learnt matrices that reshape the inner gradient."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from sedmeta.ops.precision import full_precision
from sedmeta.ops.task_axis import Weights


class Curvature(nn.Module):
    """For a weight tensor, a matrix each over its outputs, its inputs and its kernel.

    For a vector, a rate for each element. All start as the identity, which is plain MAML.
    """

    def __init__(self, shapes: Mapping[str, torch.Size]) -> None:
        super().__init__()
        self.factors = nn.ParameterList()
        self.positions: dict[str, range] = {}
        for name, shape in shapes.items():
            sizes = [*shape[:2], shape[2:].numel()][: len(shape)]
            own = [torch.eye(size) for size in sizes] if len(shape) > 1 else [torch.ones(shape)]
            self.positions[name] = range(len(self.factors), len(self.factors) + len(own))
            self.factors.extend(own)

    def for_tasks(self, tasks: int) -> list[Tensor]:
        """A copy of the factors for each task, so that each gets its own gradient."""
        return [
            factor.detach().expand(tasks, *factor.shape).requires_grad_() for factor in self.factors
        ]

    def transform(self, factors: Sequence[Tensor], gradients: Weights) -> list[Tensor]:
        """Each task's inner `gradients`, reshaped by its `factors`."""
        with full_precision(factors[0].device):
            return [
                _transformed(
                    gradient, [factors[position] for position in self.positions.get(name, ())]
                )
                for name, gradient in gradients.items()
            ]


def _transformed(gradient: Tensor, factors: list[Tensor]) -> Tensor:
    # A head made from prototypes has outputs that no factor fits.
    if len(factors) == 1:
        return gradient * factors[0] if gradient.shape == factors[0].shape else gradient
    values = gradient.reshape(*gradient.shape[:3], -1)
    equations = "toa,taik->toik", "tia,toak->toik", "tka,toia->toik"
    for axis, (factor, equation) in enumerate(zip(factors, equations, strict=False), 1):
        if factor.shape[1] == values.shape[axis]:
            values = torch.einsum(equation, factor, values)
    return values.reshape(gradient.shape)
