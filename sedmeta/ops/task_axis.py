"""Running any module with its own weights for each of several tasks."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, runtime_checkable

import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.modules.batchnorm import _BatchNorm
from torch.overrides import TorchFunctionMode

from sedmeta.ops.channels_last import call_channels_last
from sedmeta.ops.compilable import COMPILABLE
from sedmeta.ops.cpu.blocks import fusing_sequences
from sedmeta.ops.precision import widened
from sedmeta.ops.recurrence import recur_on_cpu
from sedmeta.ops.second_order import along_channels, plain_norm, scaled
from sedmeta.ops.tape import tape_is_running, taped
from sedmeta.ops.unrolled import CELLS, unrolled_call, weights_in_place

RUNNING_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")

Weights = Mapping[str, Tensor]
"""Parameters by name, each with a leading axis of tasks."""


@runtime_checkable
class TaskBatched(Protocol):
    """The optional, faster form of a backbone."""

    def prepare_tasks(self, features: Tensor) -> Any:
        """Whatever follows from `(tasks, clips, bands, frames)` alone, for all inner steps."""

    def forward_tasks(self, weights: Weights, prepared: Any) -> Tensor:
        """`(tasks, clips, steps, width)`."""


def below(weights: Weights, child: str) -> dict[str, Tensor]:
    """The weights of a child module, under the names that it knows."""
    prefix = f"{child}."
    return {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}


def episode_norm(values: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """Batch norm of `(clips, channels, ...)` by its own statistics, or by those on a tape."""
    if not tape_is_running():
        return F.batch_norm(values, None, None, weight, bias, training=True, eps=eps)
    mean, variance = taped(lambda: _moments(widened(values)))
    return F.batch_norm(values, mean, variance, weight, bias, training=False, eps=eps)


def _moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's. `var_mean` is several times slower on a CPU."""
    axes = [0, *range(2, values.dim())]
    mean = values.mean(axes, keepdim=True)
    return mean.flatten(), (values - mean).square().mean(axes)


class EpisodeOperations(TorchFunctionMode):
    """Swaps in batch norm that obeys a tape, and recurrent layers that work in an inner loop.

    For `one_task`, it also takes the quicker kernels that `vmap` rules out.
    """

    def __init__(self, one_task: bool = False, second_order: bool = False) -> None:
        super().__init__()
        self.one_task, self.second_order = one_task, second_order

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.batch_norm:
            return self._batch_norm(*args, **kwargs)
        if func in COMPILABLE:
            with self:  # or its batch norms would be out of sight
                return inspect.unwrap(func)(*args)
        if func in CELLS:
            recur = recur_on_cpu if self.one_task and args[0].is_cpu else unrolled_call
            return recur(func, args)
        if self.one_task:
            return call_channels_last(func, args, kwargs, self.second_order)
        return func(*args, **kwargs)

    def _batch_norm(
        self,
        values: Tensor,
        mean: Tensor | None,
        variance: Tensor | None,
        *,
        weight: Tensor | None,
        bias: Tensor | None,
        training: bool,
        momentum: float,
        eps: float,
    ) -> Tensor:
        if training and not tape_is_running():
            norm = plain_norm if self.second_order and values.is_cpu else episode_norm
            return norm(values, weight, bias, eps)
        if training:
            mean, variance = taped(lambda: _moments(widened(values)))
        assert mean is not None and variance is not None
        if self.one_task:
            return F.batch_norm(values, mean, variance, weight, bias, training=False, eps=eps)
        # vmap's rule would hand CUDA's kernel half-precision weights with these wide statistics.
        centred = widened(values) - along_channels(mean, values)
        return scaled(centred, variance, weight, bias, eps).to(values.dtype)


@contextmanager
def without_running_statistics(layers: Sequence[_BatchNorm]) -> Iterator[None]:
    """Let batch-norm `layers` use each batch's own statistics in either mode, and store none."""
    stored = [(dict(layer._buffers), layer.track_running_stats) for layer in layers]
    for layer in layers:
        layer._buffers.update(dict.fromkeys(RUNNING_STATISTICS))
        layer.track_running_stats = False
    try:
        yield
    finally:
        for layer, (buffers, tracks) in zip(layers, stored, strict=True):
            layer._buffers.update(buffers)
            layer.track_running_stats = tracks


def over_tasks(
    module: nn.Module, weights: Weights, inputs: Tensor, second_order: bool = False
) -> Any:
    """`module` on each task's `inputs` `(tasks, clips, ...)`, with that task's weights."""

    def one_task(task_weights: dict[str, Tensor], task_inputs: Tensor) -> Tensor:
        # Fused attention has no double backward.
        with EpisodeOperations(len(inputs) == 1, second_order), sdpa_kernel(SDPBackend.MATH):
            output = functional_call(module, task_weights, task_inputs)
        return output[0] if isinstance(module, nn.RNNBase) else output

    inputs = inputs.clone()  # the module may change them in place, and each inner step reuses them
    with weights_in_place(module):
        if len(inputs) > 1:
            return vmap(one_task, randomness="different")(dict(weights), inputs)
        own = {name: value.squeeze(0) for name, value in weights.items()}
        with fusing_sequences(module, inputs, in_episode=True):
            return one_task(own, inputs[0])[None]
