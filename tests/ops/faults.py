"""Faults to plant in the fast paths, in the process of a command that is about to start."""

import os

import torch
from torch.utils._pytree import tree_map_only


def plant(path, kind, rank=0):
    """Make `path` give a `wrong value` or raise an `exception`, on one rank."""
    if rank != int(os.environ.get("RANK", os.environ.get("NODE_RANK", 0))):
        return

    def faulty(function):
        def call(*args, **kwargs):
            if kind == "exception":
                raise RuntimeError("planted\nand a second line")
            return tree_map_only(torch.Tensor, lambda x: 2 * x + 0.5, function(*args, **kwargs))

        return call

    if path == "triton":
        from sedmeta.ops import fused_first_block

        fused_first_block.pooled_product = faulty(fused_first_block.pooled_product)
    elif path == "vmap":
        from sedmeta.ops import task_axis

        task_axis.vmap = lambda function, **options: faulty(torch.vmap(function, **options))
    elif path == "compile":
        torch.compile = lambda function, **_: faulty(function)
    elif kind == "exception":
        torch.cuda.graph = faulty(torch.cuda.graph)
    else:
        torch.cuda.CUDAGraph.replay = lambda _: None  # its results stay those of another batch
