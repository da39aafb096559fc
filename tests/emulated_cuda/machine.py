"""The emulated card, and the record of what was done on it."""

import collections
from types import SimpleNamespace

import torch

CAPABILITIES = {"H100": (9, 0), "T4": (7, 5), "V100": (7, 0), "old driver": (9, 0)}
ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]  # of torch for CUDA 13
_SEQUENCES = (list, tuple)

faults = []
counts = collections.Counter()
state = SimpleNamespace(card=None, index=0, graph=None, in_backward=False, in_rnn=False)


def own_device():
    return f"cuda:{state.index}"


def fault(message):
    """Fail, and go on record: the program may catch the exception."""
    faults.append(message)
    raise RuntimeError(f"emulated CUDA: {message}")


def wait_for_host(what):
    if state.graph is not None:
        fault(f"{what} waits for the host, or copies from it, during graph capture")


def is_on_device(value):
    return isinstance(value, torch.Tensor) and hasattr(value, "host")


def tensors_in(values):
    """Of nested lists. This and `map_tensors` take a fraction of the time of torch's pytrees."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, _SEQUENCES):
            found += tensors_in(value)
    return found


def map_tensors(function, value):
    if isinstance(value, torch.Tensor):
        return function(value)
    if type(value) in _SEQUENCES:
        return type(value)([map_tensors(function, part) for part in value])
    return value


def on_host(values):
    """The same structure, with the memory behind each device tensor in its place."""
    return map_tensors(lambda tensor: getattr(tensor, "host", tensor), values)
