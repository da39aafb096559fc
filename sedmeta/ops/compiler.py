"""Whether Triton's kernels, ours and `torch.compile`'s, can be built and run on a device."""

import functools
import importlib.util
import os
import shutil
import sysconfig
from pathlib import Path

import torch


@functools.cache
def has_triton(device: torch.device) -> bool:
    """It takes an Ampere card or a later one, Triton, a C compiler and Python's headers."""
    return bool(
        device.type == "cuda"
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and importlib.util.find_spec("triton")
        and shutil.which(os.environ.get("CC", "gcc"))
        and Path(sysconfig.get_path("include"), "Python.h").is_file()
    )
