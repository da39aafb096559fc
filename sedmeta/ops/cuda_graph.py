"""Replaying a step's thousands of small kernels with one launch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_WARM_UP_CALLS = 3


class GraphedStep:
    """Calls `step`, which after a few calls is captured as a CUDA graph.

    `step` must take tensors of fixed shapes and never wait for the host. Tensors that it reads
    besides, such as parameters, must be updated in place. Each call overwrites the last results.
    """

    def __init__(self, step: Callable[..., Sequence[Tensor]]) -> None:
        self.step = step
        self.calls = 0
        self.stream = torch.cuda.Stream()
        self.graph = torch.cuda.CUDAGraph()
        self.inputs: list[Tensor] = []
        self.outputs: Sequence[Tensor] = ()

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        self.calls += 1
        if self.calls <= _WARM_UP_CALLS:
            # Libraries set up their workspaces for a stream on first use, which capture forbids.
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                outputs = self.step(*inputs)
            torch.cuda.synchronize()
            return outputs
        if not self.inputs:
            self.inputs = [tensor.clone() for tensor in inputs]
            # Other threads, such as NCCL's watchdog, may go on using the device.
            with torch.cuda.graph(
                self.graph, stream=self.stream, capture_error_mode="thread_local"
            ):
                self.outputs = self.step(*self.inputs)
        for held, tensor in zip(self.inputs, inputs, strict=True):
            held.copy_(tensor)
        self.graph.replay()
        return self.outputs
