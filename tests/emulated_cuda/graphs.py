"""CUDA graphs, recorded and replayed on the same memory."""

import contextlib

import torch

from tests.emulated_cuda.machine import counts, state, tensors_in


def launch(kernel, written):
    """Run a kernel on host memory, and record it if a graph is being captured."""
    if state.graph is None:
        return kernel()
    state.graph.undo += [(tensor, tensor.clone()) for tensor in written]
    result = kernel()
    state.graph.kernels.append((kernel, tensors_in([result])))
    return result


class Graph:
    """As on a GPU, Python's values are frozen at capture, and capture itself changes nothing."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.kernels, self.undo = [], []

    @contextlib.contextmanager
    def capture(self, *_, **__):
        state.graph = self
        try:
            with torch.random.fork_rng([], device_type="cuda"):
                yield
        finally:
            state.graph = None
            while self.undo:
                tensor, before = self.undo.pop()
                tensor.copy_(before)

    def replay(self):
        counts["graph replays"] += 1
        with torch._C._DisableTorchDispatch(), torch._C._DisableAutocast(), torch.no_grad():
            for kernel, outputs in self.kernels:
                for held, fresh in zip(outputs, tensors_in([kernel()]), strict=True):
                    held.copy_(fresh)
