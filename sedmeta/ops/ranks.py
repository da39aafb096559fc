"""Sharing work between processes. With one process, each of these does nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist
from torch import Tensor

_apart: list[object] = []  # not a context variable: CUDA's backward pass has threads of its own


def world_size() -> int:
    """The number of processes that share the run."""
    return dist.get_world_size() if dist.is_initialized() else 1


def own_rank() -> int:
    """This process's place among them."""
    return dist.get_rank() if dist.is_initialized() else 0


@contextmanager
def ranks_apart() -> Iterator[None]:
    """Let `sum_over_ranks` give each rank its own values, so one may fail and hang no other."""
    _apart.append(None)
    try:
        yield
    finally:
        _apart.pop()


def own_share(count: int) -> slice:
    """This rank's part of `count` items. Parts differ in size by one at most, and may be empty."""
    rank = own_rank()
    return slice(-(-count * rank // world_size()), -(-count * (rank + 1) // world_size()))


# An operator of its own, so that compiled code can call it without breaking its graph.
@torch.library.custom_op("sedmeta::sum_over_ranks", mutates_args=())
def _sum_over_ranks(values: Tensor) -> Tensor:
    total = values.clone(memory_format=torch.contiguous_format)
    if not _apart:
        dist.all_reduce(total)
    return total


_sum_over_ranks.register_fake(lambda values: values.new_empty(values.shape))
_sum_over_ranks.register_autograd(lambda _, gradient: _sum_over_ranks(gradient))


def sum_over_ranks(values: Tensor) -> Tensor:
    """The sum of every rank's `values`, differentiable to any order."""
    return values if world_size() == 1 else _sum_over_ranks(values)


def gather_rows(rows: Tensor, total: int) -> Tensor:
    """All `total` rows, from each rank's `own_share` of them."""
    if world_size() == 1:
        return rows
    # Summing into zeros serves uneven shares, on every backend and device.
    gathered = rows.new_zeros(total, *rows.shape[1:])
    gathered[own_share(total)] = rows
    dist.all_reduce(gathered)
    return gathered


def largest_over_ranks(values: list[int], device: torch.device) -> list[int]:
    """Each value's maximum over the ranks."""
    if world_size() == 1:
        return values
    largest = torch.tensor(values, dtype=torch.int64, device=device)
    dist.all_reduce(largest, dist.ReduceOp.MAX)
    return largest.tolist()
