"""Sharing work between processes. With one process, each of these does nothing."""

import torch
import torch.distributed as dist
from torch import Tensor


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def own_share(count: int) -> slice:
    """This rank's part of `count` items. Parts differ in size by one at most, and may be empty."""
    rank = dist.get_rank() if dist.is_initialized() else 0
    return slice(-(-count * rank // world_size()), -(-count * (rank + 1) // world_size()))


# An operator of its own, so that compiled code can call it without breaking its graph.
@torch.library.custom_op("sedmeta::sum_over_ranks", mutates_args=())
def _sum_over_ranks(values: Tensor) -> Tensor:
    total = values.clone(memory_format=torch.contiguous_format)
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
    if world_size() == 1:
        return values
    largest = torch.tensor(values, dtype=torch.int64, device=device)
    dist.all_reduce(largest, dist.ReduceOp.MAX)
    return largest.tolist()
