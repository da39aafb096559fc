"""Task weightings: from gradients `(tasks, parameters)` and losses `(tasks,)` to weights."""

import numpy as np
import torch
from torch import Tensor, nn

from sedmeta.contracts.blueprint import records_arguments
from sedmeta.contracts.errors import require_at_least


class MeanWeighting(nn.Module):
    """Equal weights, as in plain MAML."""

    def forward(self, gradients: Tensor, losses: Tensor) -> Tensor:
        return torch.full_like(losses, 1 / len(losses))


class MinNormWeighting(nn.Module):
    """MGDA: the weights on the simplex that give the shortest sum of the gradients.

    Args:
        rounds: Frank-Wolfe stops after this many rounds...
        tolerance: ...or at a step shorter than this.
    """

    @records_arguments
    def __init__(self, rounds: int = 100, tolerance: float = 1e-3) -> None:
        super().__init__()
        require_at_least(0, rounds=rounds, tolerance=tolerance)
        self.rounds, self.tolerance = rounds, tolerance

    def forward(self, gradients: Tensor, losses: Tensor) -> Tensor:
        # One small copy to the host is cheaper than a thousand tiny kernels on a GPU.
        gram = (gradients @ gradients.T).cpu().double().numpy()
        return torch.from_numpy(frank_wolfe(gram, self.rounds, self.tolerance)).to(gradients)


def frank_wolfe(gram: np.ndarray, rounds: int, tolerance: float) -> np.ndarray:
    """Minimise `w @ gram @ w` over the simplex, from uniform weights."""
    weights = np.full(len(gram), 1 / len(gram))
    for _ in range(rounds):
        alignment = gram @ weights
        vertex = alignment.argmin()
        descent = weights @ alignment - alignment[vertex]
        if not descent > 0:
            break
        curvature = descent + gram[vertex, vertex] - alignment[vertex]
        step = descent / curvature if descent < curvature else 1.0
        weights *= 1 - step
        weights[vertex] += step
        if step < tolerance:
            break
    return weights
