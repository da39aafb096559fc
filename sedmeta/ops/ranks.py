"""Sharing work between processes. With one process, each of these does nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

Collective = Callable[[], None]

# Not context variables: CUDA's backward pass has threads of its own.
_apart: list[object] = []
_own_statistics: list[object] = []
_handlers: list[Callable[[Collective], None]] = [lambda collective: collective()]


def world_size() -> int:
    """The number of processes that share the run."""
    return dist.get_world_size() if dist.is_initialized() else 1


def own_rank() -> int:
    """This process's place among them."""
    return dist.get_rank() if dist.is_initialized() else 0


@contextmanager
def _pushed(stack: list[Any], value: object) -> Iterator[None]:
    stack.append(value)
    try:
        yield
    finally:
        stack.pop()


def ranks_apart() -> AbstractContextManager[None]:
    """Let the sums give each rank its own values, so one may fail and hang no other."""
    return _pushed(_apart, None)


def collectives_handed_to(handler: Callable[[Collective], None]) -> AbstractContextManager[None]:
    """The sums are not taken. `handler` gets a function that takes each, in place."""
    return _pushed(_handlers, handler)


def statistics_per_rank() -> AbstractContextManager[None]:
    """Batch norm sees only this rank's clips."""
    return _pushed(_own_statistics, None)


def shares_statistics() -> bool:
    """Whether batch norm has other ranks' clips to see."""
    return world_size() > 1 and not _own_statistics


def _all_reduce(values: Tensor) -> None:
    if not _apart:
        dist.all_reduce(values)


def own_share(count: int) -> slice:
    """This rank's part of `count` items. Parts differ in size by one at most, and may be empty."""
    rank = own_rank()
    return slice(-(-count * rank // world_size()), -(-count * (rank + 1) // world_size()))


# An operator of its own, so that compiled code can call it without breaking its graph.
@torch.library.custom_op("sedmeta::sum_over_ranks", mutates_args=())
def _sum_over_ranks(values: Tensor) -> Tensor:
    total = values.clone(memory_format=torch.contiguous_format)
    _handlers[-1](partial(_all_reduce, total.detach()))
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
    _handlers[-1](partial(_all_reduce, gathered))
    return gathered


def gather_together(parts: Sequence[Tensor], total: int) -> list[Tensor]:
    """`gather_rows` of each part, in one collective."""
    rows = [part.flatten(1) for part in parts]
    gathered = gather_rows(torch.cat(rows, 1), total).split([own.shape[1] for own in rows], 1)
    return [own.reshape(total, *p.shape[1:]) for own, p in zip(gathered, parts, strict=True)]


@torch.no_grad()
def average_over_ranks(tensors: Sequence[Tensor]) -> None:
    """In place, in one collective."""
    if world_size() > 1 and tensors:
        mean = sum_over_ranks(torch.cat([own.flatten() for own in tensors])) / world_size()
        parts = mean.split([own.numel() for own in tensors])
        torch._foreach_copy_(list(tensors), [*map(Tensor.view_as, parts, tensors, strict=True)])


def largest_over_ranks(values: list[int], device: torch.device) -> list[int]:
    """Each value's maximum over the ranks."""
    if world_size() == 1:
        return values
    largest = torch.tensor(values, dtype=torch.int64, device=device)
    dist.all_reduce(largest, dist.ReduceOp.MAX)
    return largest.tolist()
