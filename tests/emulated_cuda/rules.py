"""What CUDA refuses, and the CPU's kernels would allow."""

import functools

import torch

from tests.emulated_cuda.machine import fault, is_on_device, state, tensors_in, wait_for_host

aten = torch.ops.aten
PRODUCTS = {aten.mm, aten.bmm, aten.mv, aten.dot, aten.addmm, aten.baddbmm}
_COPIES = {aten._to_copy, aten.copy_}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_BATCH_NORMS = {aten.native_batch_norm, aten._native_batch_norm_legit, aten.cudnn_batch_norm}


@functools.cache
def _written_arguments(op):
    return [
        (place, a.name)
        for place, a in enumerate(op._schema.arguments)
        if (a.alias_info and a.alias_info.is_write) or a.name in ("running_mean", "running_var")
    ]


def written_by(op, args, kwargs):
    """The tensors that an operation changes in place."""
    places = _written_arguments(op)
    return tensors_in(args[i] if i < len(args) else kwargs.get(name) for i, name in places)


def check(op, args, kwargs, given, written, to_device):
    """Fault an operation on the tensors `given`, if a GPU would refuse it."""
    family = op.overloadpacket
    if (state.card.major, state.card.minor) < (7, 5):
        fault(f"{op}: no kernel image is available for execution on the device")
    hosts = [tensor for tensor in given if not is_on_device(tensor)]
    if family in _COPIES:
        if hosts or not to_device:
            wait_for_host(op)
    elif family in _INDEXING:
        if not is_on_device(args[0]):
            fault(f"{op} indexes a host tensor with a device tensor")
        if any(t.dim() for t in hosts) or any(t.dtype == torch.bool for t in tensors_in(args[1])):
            wait_for_host(op)
    elif "device" not in kwargs and (
        any(tensor.dim() for tensor in hosts) or not all(map(is_on_device, written))
    ):
        fault(f"{op} mixes devices: {[(str(t.device), tuple(t.shape)) for t in given]}")
    elif _WAITING.intersection(op.tags) and kwargs.get("output_size") is None:
        wait_for_host(op)
    if kwargs.get("generator") is not None:
        fault(f"{op} draws on the device from a CPU generator")
    if family in PRODUCTS and not (given[0].is_floating_point() or given[0].is_complex()):
        fault(f"{op} has no CUDA kernel for {given[0].dtype}")
    if family in _BATCH_NORMS and len(types := {str(t.dtype) for t in given[1:]}) > 1:
        fault(f"{op} has weights and statistics of different types: {sorted(types)}")
