"""Tensors that PyTorch takes for CUDA's, and the path of every operation on them."""

from functools import cache, partial

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

from tests.emulated_cuda.graphs import launch
from tests.emulated_cuda.libraries import RECURRENT, kernel_for
from tests.emulated_cuda.machine import (
    counts,
    fault,
    is_on_device,
    map_tensors,
    on_host,
    own_device,
    state,
    tensors_in,
)
from tests.emulated_cuda.rules import aten, check, written_by

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class DeviceTensor(Tensor):
    """Its values are in `host`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        # The autograd engine would ask the driver for a CUDA gradient's stream.
        device = "meta" if state.in_backward else own_device()
        tensor = Tensor._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=device
        )
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _dispatch(op, args, kwargs or {})

    def numpy(self, *, force=False):
        return self.detach().cpu().numpy() if force else fault(".numpy() of a device tensor")

    def tolist(self):
        return self.cpu().tolist()

    def __format__(self, spec):
        return format(self.cpu(), spec)

    def __repr__(self):
        return f"cuda {self.host!r}"

    def __reduce_ex__(self, protocol):
        return self.host.__reduce_ex__(protocol)


class Device(TorchDispatchMode):
    """Also catches the operations that have no device tensor yet, such as `torch.zeros`."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return _dispatch(op, args, kwargs or {})


def _ends_on_device(op, given, target):
    if target is None:
        return any(map(is_on_device, given[:1] if op.overloadpacket is aten.copy_ else given))
    if target.type == "cuda" and target.index not in (None, state.index):
        fault(f"{op} uses {target} in a process whose device is {own_device()}")
    return target.type == "cuda" or (target.type == "meta" and state.in_backward)


@cache
def _is_composite(op):
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return op.namespace == "aten" and has_kernel(op.name(), _COMPOSITE)


def _dispatch(op, args, kwargs):
    # In inference mode, operators arrive before PyTorch has picked their kernels.
    if _is_composite(op):
        with Device():
            return RECURRENT.get(op, partial(op._op_dk, _COMPOSITE))(*args, **kwargs)
    given, target = tensors_in((*args, *kwargs.values())), kwargs.get("device")
    to_device = _ends_on_device(op, given, target)
    if not (to_device or any(map(is_on_device, given))):
        return op(*args, **kwargs | ({"pin_memory": False} if kwargs.get("pin_memory") else {}))
    if op.namespace == "sedmeta":  # an operator written in Python runs on device tensors
        with Device():
            return op._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
    written = written_by(op, args, kwargs)
    check(op, args, kwargs, given, written, to_device)
    counts["operations"] += 1
    host_kwargs = {name: "cpu" if name == "device" else on_host(v) for name, v in kwargs.items()}
    kernel = partial(kernel_for(op, args), *on_host(args), **host_kwargs)
    is_view = op.is_view or torch.Tag.inplace_view in op.tags
    result = kernel() if is_view else launch(kernel, on_host(written))
    if not to_device:
        return result
    same = {id(tensor.host): tensor for tensor in written if is_on_device(tensor)}
    inference = args[0].is_inference() if op.is_view else torch.is_inference_mode_enabled()
    with torch._C._InferenceMode(inference):
        result = map_tensors(lambda t: same[id(t)] if id(t) in same else DeviceTensor(t), result)
    if any(tensor.shape != tensor.host.shape for tensor in same.values()):
        return return_and_correct_aliasing(op, args, kwargs, result)
    return result
