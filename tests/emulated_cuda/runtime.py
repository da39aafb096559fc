"""Putting the emulated device in the place of `torch.cuda`, for the rest of the process."""

import os
import threading
import warnings
from functools import partial
from types import SimpleNamespace
from unittest.mock import MagicMock

import torch
from torch.utils._pytree import tree_map_only

from tests.emulated_cuda.compilers import emulate_compilers
from tests.emulated_cuda.graphs import Graph
from tests.emulated_cuda.libraries import RECURRENT
from tests.emulated_cuda.machine import (
    ARCHITECTURES,
    CAPABILITIES,
    own_device,
    state,
    wait_for_host,
)
from tests.emulated_cuda.nccl import emulate_nccl
from tests.emulated_cuda.tensors import Device, DeviceTensor

_LIBRARY = torch.library.Library("aten", "IMPL")
_TOO_OLD = "The NVIDIA driver on your system is too old (found version 12020)."


def emulate_cuda():
    """Install the card that the environment names."""
    name = os.environ.get("EMULATED_CARD", "H100")
    major, minor = CAPABILITIES[name]
    state.card = SimpleNamespace(
        name=f"Emulated {name}", major=major, minor=minor, total_memory=80 * 2**30
    )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    count = len(visible.split(",")) if visible else 0
    if name == "old driver":
        _replace_with_old_driver(count)
    elif count:
        emulate_compilers()
        emulate_nccl()
        _replace_cuda(count)
        _adapt_autograd()
        _dispatch_in_every_thread()


def _replace_with_old_driver(count):
    def init():
        raise RuntimeError(_TOO_OLD)

    def is_available():
        warnings.warn(f"CUDA initialization: {_TOO_OLD}", stacklevel=2)
        return False

    vars(torch.cuda).update(_lazy_init=init, is_available=is_available, device_count=lambda: count)


def _replace_cuda(count):
    def set_device(device):
        state.index = device if isinstance(device, int) else torch.device(device).index

    idle = ("_lazy_init", "empty_cache", "set_rng_state", "reset_peak_memory_stats")
    vars(torch.cuda).update(
        dict.fromkeys(idle, lambda *_: None),
        **{name: MagicMock() for name in ("manual_seed", "manual_seed_all", "Stream", "stream")},
        is_available=lambda: True,
        device_count=lambda: count,
        current_device=lambda: state.index,
        set_device=set_device,
        get_device_properties=lambda device=None: state.card,
        get_arch_list=lambda: ARCHITECTURES,
        get_rng_state=lambda *_: torch.get_rng_state(),
        get_rng_state_all=list,
        is_current_stream_capturing=lambda: state.graph is not None,
        synchronize=lambda *_: wait_for_host("synchronize"),
        CUDAGraph=Graph,
        graph_pool_handle=object,
        graph=Graph.capture,
    )
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._cuda_clearCublasWorkspaces = lambda: None
    # With another accelerator registered, the autograd engine leaves CUDA's driver alone.
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("emulated")
    torch.accelerator.current_accelerator = lambda check_available=False: torch.device("cuda")
    torch.accelerator.current_stream = lambda *_: SimpleNamespace(is_capturing=lambda: False)


def _adapt_autograd():
    torch.__future__.set_swap_module_params_on_conversion(True)  # parameters keep their identity
    torch.utils.swap_tensors = _swap_tensors
    engine = torch.autograd._engine_run_backward
    torch.autograd._engine_run_backward = partial(_run_backward, engine)
    for op, kernel in RECURRENT.items():
        _LIBRARY.impl(op, kernel, "AutogradCUDA")


def _run_backward(engine, roots, gradients, *args, **kwargs):
    outer, state.in_backward = state.in_backward, True
    try:
        gradients = tree_map_only(DeviceTensor, torch.Tensor.clone, gradients)
        with torch.autograd.set_multithreading_enabled(False):
            results = engine(roots, gradients, *args, **kwargs)
    finally:
        state.in_backward = outer
    with torch.enable_grad():
        return tree_map_only(DeviceTensor, lambda tensor: tensor.to(own_device()), results)


def _swap_tensors(first, second):
    """PyTorch's own refuses tensors with weak references, which recurrent layers keep."""
    first.__class__, second.__class__ = second.__class__, first.__class__
    first.__dict__, second.__dict__ = second.__dict__, first.__dict__
    torch._C._swap_tensor_impl(first, second)


def _dispatch_in_every_thread():
    def enter():
        torch._C._set_only_lift_cpu_tensors(True)
        torch._C._push_on_torch_dispatch_stack(Device())

    start = threading.Thread._bootstrap_inner
    threading.Thread._bootstrap_inner = lambda thread: (enter(), start(thread))
    enter()
