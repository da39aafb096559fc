"""Fast paths that are used only once they have agreed with the plain path on this device."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from sedmeta.ops.devices import exact_float32
from sedmeta.ops.precision import compute_dtype, full_precision
from sedmeta.ops.randomness import seeded
from sedmeta.ops.ranks import largest_over_ranks, own_rank, ranks_apart

log = logging.getLogger(__name__)

FastPath = Literal["cuda_graph", "triton", "compile", "vmap"]
Trial = Callable[[bool], Sequence[Tensor]]
"""Computes the same tensors on the fast path (given True) or on the plain one."""

_TITLES: dict[FastPath, str] = {
    "cuda_graph": "the CUDA graph",
    "triton": "the Triton kernel",
    "compile": "compiled convolutions",
    "vmap": "vmap",
}
# A fast path may be off by this share, and by a few times the plain path's own rounding error.
_TOLERANCES = {torch.bfloat16: 0.02, torch.float32: 0.01, torch.float64: 1e-6}
_TIMES_THE_ROUNDING = 4


class Verdict(NamedTuple):
    """The outcome of one fast path's check."""

    fault: str | None  # why it was dropped
    error: float | None  # its largest relative difference from the reference, if it ran
    seconds: float

    def __str__(self) -> str:
        return "used" if self.fault is None else f"dropped: {self.fault}"


class FastPaths:
    """A method's verdicts on its fast paths. Without `enabled`, none is tried or used."""

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self.verdicts: dict[FastPath, Verdict] = {}
        self._conditions: dict[FastPath, object] = {}

    def uses(self, path: FastPath) -> bool:
        """Whether `path` has passed its check."""
        return self.enabled and path in self.verdicts and self.verdicts[path].fault is None

    def check_again(self) -> None:
        """The network has changed. What was dropped stays dropped."""
        self._conditions.clear()

    def check(
        self, path: FastPath, trial: Trial | None, network: nn.Module, available: bool = True
    ) -> bool:
        """Whether to use `path`, which is tried first if this device and precision are new to it.

        Every rank must call this at the same point, with None for `trial` if it has no data. The
        `network`'s buffers are compared too. They and the random generators are left as they were.
        A path that is not `available` on every rank is not tried.
        """
        like = next(network.parameters())
        conditions = like.device, compute_dtype(like)
        is_dropped = path in self.verdicts and not self.uses(path)
        if self.enabled and not is_dropped and self._conditions.get(path) != conditions:
            self._conditions[path], start = conditions, time.perf_counter()
            if largest_over_ranks([not available], like.device)[0]:
                self.verdicts.pop(path, None)
                return False
            fault, error = _compare(path, trial, network) if trial else (None, None)
            (last_to_fail,) = largest_over_ranks([own_rank() if fault else -1], like.device)
            if last_to_fail == own_rank():
                log.warning(f"Going on without {_TITLES[path]}: {fault}.")
            elif last_to_fail >= 0:
                fault = fault or f"it failed on rank {last_to_fail}"
            self.verdicts[path] = Verdict(fault, error, time.perf_counter() - start)
        return self.uses(path)


def _compare(path: FastPath, trial: Trial, network: nn.Module) -> tuple[str | None, float | None]:
    """What is wrong with the fast path, if anything, and its largest relative error."""
    like = next(network.parameters())
    tolerance, plain = _TOLERANCES[compute_dtype(like)], _run(trial, False, network)
    try:
        with ExitStack() as stack:
            if path != "cuda_graph":  # a graph replays the very kernels, with their rounding
                stack.enter_context(full_precision(like.device))
                stack.enter_context(exact_float32())
            reference = _run(trial, False, network)
    except torch.OutOfMemoryError:
        reference, tolerance = plain, 10 * tolerance
    try:
        errors = _errors(_run(trial, True, network), reference)
        if path == "vmap" and reference is not plain and (errors < 1).all():
            # It runs in bfloat16. There a ReLU may flip on one path alone, so float32 judges it.
            with full_precision(like.device), exact_float32():
                errors, plain = _errors(_run(trial, True, network), reference), reference
    except Exception as error:  # compilers and drivers raise all kinds
        reason = next(iter(str(error).strip().splitlines()), "").rstrip(".")
        return f"it raised {type(error).__name__}: {reason[:200]}", None
    limits = tolerance + _TIMES_THE_ROUNDING * _errors(plain, reference)
    # Where the plain path gives NaN too, the fault is the run's, and it has its own message.
    if (~(errors <= limits) & limits.isfinite()).any():
        return f"it is {errors.max():.1%} off the plain path", float(errors.max())
    return None, float(errors.max())


def _run(trial: Trial, fast: bool, network: nn.Module) -> list[Tensor]:
    buffers, device = list(network.buffers()), next(network.parameters()).device
    with torch.inference_mode(False):
        before = [buffer.clone() for buffer in buffers]
        try:
            with torch.enable_grad(), ranks_apart(), seeded(device, "trial"):
                results = list(trial(fast))
            state = [buffer.flatten() for buffer in buffers if buffer.is_floating_point()]
            results += [torch.cat(state)] if state else []
            return [result.detach().to("cpu", copy=True) for result in results]
        finally:
            for buffer, values in zip(buffers, before, strict=True):
                buffer.copy_(values)


def _errors(results: list[Tensor], references: list[Tensor]) -> Tensor:
    pairs = ((x.double(), y.double()) for x, y in zip(results, references, strict=True))
    return torch.stack([(x - y).norm() / y.norm().clamp(min=1e-12) for x, y in pairs])
