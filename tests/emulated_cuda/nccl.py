"""Gloo in the place of NCCL, which takes only contiguous tensors on the device."""

from functools import partial

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_map_only

from tests.emulated_cuda.machine import counts, fault, is_on_device, on_host, own_device, tensors_in


def _collective(real, *args, **kwargs):
    if not all(is_on_device(tensor) and tensor.is_contiguous() for tensor in tensors_in(args)):
        fault(f"NCCL's {real.__name__} got a tensor that is on the host, or not contiguous")
    counts["collectives"] += 1
    with torch._C._DisableTorchDispatch(), torch.inference_mode(False):
        copies = tree_map_only(torch.Tensor, torch.Tensor.clone, on_host(args))
        real(*copies, **kwargs)
    for held, fresh in zip(tensors_in(args), tensors_in(copies), strict=True):
        held.host.copy_(fresh)


def _share_weights(module):
    for tensor in (*module.parameters(), *module.buffers()):
        dist.broadcast(tensor.detach().contiguous(), 0)
    return module


def emulate_nccl():
    from lightning.pytorch.strategies import ddp

    for name in ("all_reduce", "all_gather", "broadcast"):
        setattr(dist, name, partial(_collective, getattr(dist, name)))
    start = dist.init_process_group
    dist.init_process_group = lambda _, device_id=None, **kwargs: start("gloo", **kwargs)
    dist.barrier = lambda *_, **__: dist.all_reduce(torch.zeros(1, device=own_device()))
    dist.get_backend = lambda *_: "nccl"  # Lightning then evaluates in inference mode
    ddp.DistributedDataParallel = type("Absent", (), {})
    ddp.DDPStrategy.configure_ddp = lambda strategy: _share_weights(strategy.model)
    ddp._sync_module_states = _share_weights
