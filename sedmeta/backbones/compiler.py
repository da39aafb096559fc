"""Whether this machine has what `torch.compile` needs."""

import importlib.util
import os
import shutil
import sysconfig
from pathlib import Path

import torch


def compiling_pays(device: torch.device) -> bool:
    """On a CPU it does not: the compiled convolution blocks were no quicker."""
    return bool(
        device.type == "cuda"
        and torch.cuda.get_device_capability(device) >= (8, 0)
        and importlib.util.find_spec("triton")
        and shutil.which(os.environ.get("CC", "gcc"))
        and Path(sysconfig.get_path("include"), "Python.h").is_file()
    )
