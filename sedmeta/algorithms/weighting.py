"""Task weightings: from gradients `(tasks, parameters)` and losses `(tasks,)` to weights."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from sedmeta.core.errors import require_at_least
from sedmeta.core.module_config import RecordsArguments


class MeanWeighting(nn.Module):
    """Equal weights, as in plain MAML."""

    def forward(self, gradients: Tensor, losses: Tensor) -> Tensor:
        """Weights `(tasks,)` that add up to 1."""
        return torch.full_like(losses, 1 / len(losses))


class MinNormWeighting(RecordsArguments, nn.Module):
    """MGDA: the weights on the simplex that give the shortest sum of the gradients.

    Args:
        rounds: Frank-Wolfe stops after this many rounds...
        tolerance: ...or at a step shorter than this.
        divide_by: What each gradient is divided by before the weights are found. As they are,
            short gradients get the most weight, and those are the easy tasks'. Dividing by the
            loss and the norm favours the hard ones.
    """

    def __init__(
        self,
        rounds: int = 100,
        tolerance: float = 1e-3,
        divide_by: Literal["nothing", "norm", "loss", "loss_and_norm"] = "nothing",
    ) -> None:
        super().__init__()
        require_at_least(0, rounds=rounds, tolerance=tolerance)
        self.rounds, self.tolerance, self.divide_by = rounds, tolerance, divide_by

    def forward(self, gradients: Tensor, losses: Tensor) -> Tensor:
        """Weights `(tasks,)` that add up to 1."""
        # One small copy to the host is cheaper than a thousand tiny kernels on a GPU.
        gram = (gradients @ gradients.T).cpu().double().numpy()
        divisors = np.sqrt(gram.diagonal()) if "norm" in self.divide_by else np.ones(len(gram))
        if "loss" in self.divide_by:
            divisors = divisors * losses.cpu().numpy()
        gram = gram / np.outer(divisors, divisors).clip(1e-24)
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
