"""Replaying a step's thousands of small kernels with one launch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from sedmeta.ops.fast_paths import FastPaths
from sedmeta.ops.ranks import Collective, collectives_handed_to

_WARM_UP_CALLS = 3


class GraphedStep:
    """Calls `step`, which after a few calls is captured as a CUDA graph, if that gives the same.

    `step` must take tensors of fixed shapes and never wait for the host. Tensors that it reads
    besides, such as the `network`'s weights, must be updated in place. It returns gradients and
    losses first, and those two are checked. Each call overwrites the last results.

    Where ranks meet within the step, one graph ends and the next begins. So the collectives run
    as they always do, on any backend.
    """

    def __init__(
        self, step: Callable[..., Sequence[Tensor]], network: nn.Module, fast_paths: FastPaths
    ) -> None:
        self.step, self.network, self.fast_paths = step, network, fast_paths
        self.calls = 0
        self.stream = torch.cuda.Stream()
        self.pieces: list[Callable[[], None]] = []
        self.inputs: list[Tensor] = []
        self.outputs: Sequence[Tensor] = ()

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        """`step(*inputs)`."""
        self.calls += 1
        if self.calls <= _WARM_UP_CALLS:
            return self._warm_up(inputs)

        def trial(fast: bool) -> Sequence[Tensor]:
            return (self._replay(inputs) if fast else self.step(*inputs))[:2]

        if self.fast_paths.check("cuda_graph", trial, self.network):
            return self._replay(inputs)
        self.pieces, self.inputs, self.outputs = [], [], ()
        return self.step(*inputs)

    def _warm_up(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Libraries set up their workspaces for a stream on first use, which capture forbids."""
        # Captured on this batch and checked on the next, a value frozen at capture shows.
        self.inputs = [tensor.clone() for tensor in inputs]
        torch.cuda.synchronize()
        with self._aside():
            outputs = self.step(*inputs)
        torch.cuda.synchronize()
        return outputs

    @contextmanager
    def _aside(self) -> Iterator[None]:
        """On a stream of its own, and in this thread, which alone may end a capture."""
        with torch.cuda.stream(self.stream), torch.autograd.set_multithreading_enabled(False):
            yield

    def _replay(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        self.pieces = self.pieces or self._capture()
        for held, tensor in zip(self.inputs, inputs, strict=True):
            held.copy_(tensor)
        for piece in self.pieces:
            piece()
        return self.outputs

    def _capture(self) -> list[Callable[[], None]]:
        pieces: list[Callable[[], None]] = []
        pool, capturing = torch.cuda.graph_pool_handle(), ExitStack()

        def begin() -> None:
            graph = torch.cuda.CUDAGraph()
            pieces.append(graph.replay)
            # Other threads, such as NCCL's watchdog, may go on using the device.
            capturing.enter_context(torch.cuda.graph(graph, pool, self.stream, "thread_local"))

        def interrupt(collective: Collective) -> None:
            capturing.close()
            pieces.append(collective)
            begin()

        try:
            # A capture that fails does not leave its stream, so the outer block does that.
            with self._aside(), capturing, collectives_handed_to(interrupt):
                begin()
                self.outputs = self.step(*self.inputs)
        except Exception:
            # It may also leave the generator marked as capturing, which a copy of it is not.
            for generator in torch.cuda.default_generators:
                generator.graphsafe_set_state(generator.clone_state())
            raise
        return pieces
