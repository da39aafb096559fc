"""Gradients through one inner SGD step, for a batch that is shared out across ranks."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

from sedmeta.ops.operations import PLAIN_KERNELS, Kernels, SharedOperations
from sedmeta.ops.precision import compute_dtype, differentiate
from sedmeta.ops.ranks import sum_over_ranks
from sedmeta.ops.tape import Tape
from sedmeta.ops.unrolled import weights_in_place


class FlatNetwork:
    """A module as a function of one vector of its trainable weights."""

    def __init__(
        self, module: nn.Module, names: Sequence[str], kernels: Kernels = PLAIN_KERNELS
    ) -> None:
        self.module, self.names, self.kernels = module, names, kernels
        self.parameters = [module.get_parameter(name) for name in names]

    def weights(self) -> Tensor:
        """`(parameters,)`: a copy of the module's own."""
        return torch.cat([parameter.detach().flatten() for parameter in self.parameters])

    def __call__(
        self,
        weights: Tensor,
        features: Tensor | tuple[Tensor, ...],
        update_statistics: bool = False,
        second_order: bool = False,
    ) -> Any:
        """The module's output for `features`, with `weights` in place of its own."""
        parts = weights.split([parameter.numel() for parameter in self.parameters])
        state = {
            n: part.view_as(p)
            for n, part, p in zip(self.names, parts, self.parameters, strict=True)
        }
        if not update_statistics:
            state |= {name: buffer.clone() for name, buffer in self.module.named_buffers()}
        # Fused attention has no double backward.
        attention = sdpa_kernel(SDPBackend.MATH) if second_order else nullcontext()
        with (
            weights_in_place(self.module),
            SharedOperations(second_order, self.kernels),
            attention,
        ):
            return functional_call(self.module, state, features)


def gradient(loss: Tensor, weights: Tensor) -> Tensor:
    """Of the sum of every rank's `loss`."""
    return sum_over_ranks(differentiate(loss, [weights])[0])


class InnerStep:
    """A loss and its gradient at `weights`, and on request its Hessian times a vector.

    Args:
        loss: This rank's part, from the weights and whether it will be differentiated twice.
        weights: `(parameters,)`.
        double_backward: Get the Hessian's product from autograd, and not by finite differences.
            Those are far quicker, but need a network without kinks whose dropout is on the tape.
    """

    def __init__(
        self, loss: Callable[[Tensor, bool], Tensor], weights: Tensor, double_backward: bool
    ) -> None:
        self.loss_at, self.double_backward = loss, double_backward
        self.weights, self.masks = weights.detach().requires_grad_(), Tape()
        with self.masks.recording():
            own_loss = loss(self.weights, double_backward)
        (self.own_gradient,) = differentiate(own_loss, [self.weights], double_backward)
        self.loss, self.gradient = own_loss.detach(), sum_over_ranks(self.own_gradient.detach())

    def hessian_times(self, vector: Tensor) -> Tensor:
        """`(parameters,)`, summed over the ranks."""
        if self.double_backward:
            return gradient((self.own_gradient * vector).sum(), self.weights)
        scale = _radius(vector) / vector.norm().clamp(min=1e-30)
        sides = []
        for sign in (1, -1):
            shifted = (self.weights.detach() + sign * scale * vector).requires_grad_()
            with self.masks.replaying():
                sides.append(differentiate(self.loss_at(shifted, False), [shifted])[0])
        return sum_over_ranks(sides[0] - sides[1]) / (2 * scale)


def _radius(weights: Tensor) -> float:
    """How far to either side a finite difference looks: the coarser the arithmetic, the farther."""
    if compute_dtype(weights) == torch.bfloat16:
        return 0.1
    # A GPU's float32 convolutions round their inputs to ten bits.
    return 0.04 if weights.is_cuda and weights.dtype == torch.float32 else 0.01
