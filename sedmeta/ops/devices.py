"""Choosing between CUDA and the CPU, and float32 arithmetic that is the same on both."""

import logging
import os
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from sedmeta.core.errors import SedmetaError, require

log = logging.getLogger(__name__)

_OTHER_BUILDS = "see https://pytorch.org/get-started/locally/"
_ON_THE_CPU = "To run on the CPU, put CUDA_VISIBLE_DEVICES= before the command."
_NO_MPS = "Apple's MPS is not supported, because it lacks float64"


def choose_accelerator(asked: str = "auto") -> str:
    """`"cuda"` or `"cpu"`, for one of Lightning's names of an accelerator.

    Raises:
        SedmetaError: If what was asked for is absent or not supported, or if there is a GPU that
            the installed torch cannot use.
    """
    require(asked != "mps", f"{_NO_MPS}. Use --trainer.accelerator cpu.")
    require(
        asked in ("auto", "gpu", "cuda", "cpu"),
        f"The accelerator {asked} is not supported. Choose auto, cuda or cpu.",
    )
    if asked == "cpu":
        return "cpu"
    absence = _why_no_gpu()
    if absence is None:
        _require_kernels()
        return "cuda"
    has_mps = torch.backends.mps.is_available()
    require(
        asked == "auto",
        f"The accelerator {asked} needs a CUDA device. {_NO_MPS if has_mps else absence}. "
        "To run on the CPU, use --trainer.accelerator cpu.",
    )
    if has_mps:
        log.info(f"Using the CPU: {_NO_MPS}.")
    elif not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
        log.info(f"Using the CPU. {absence}.")
    return "cpu"


def _why_no_gpu() -> str | None:
    """None if CUDA works. A GPU whose driver does not work with this torch is refused."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return None
        if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
            return "CUDA_VISIBLE_DEVICES hides every GPU"
        if not torch.backends.cuda.is_built():
            return f"torch {torch.__version__} was built without CUDA: {_OTHER_BUILDS}"
        reasons = [str(warning.message) for warning in caught]
        try:
            torch.cuda.init()  # torch warns only once in a process, but this fails every time
        except RuntimeError as error:
            reasons.append(str(error))
        has_card = torch.cuda.device_count() > 0  # counted by NVML, which needs no CUDA
    build = f"torch {torch.__version__} is built for CUDA {torch.version.cuda}"
    require(
        not any("too old" in reason for reason in reasons),
        f"The NVIDIA driver is too old: {build}. Update the driver, or install a torch built for "
        f"the CUDA version that nvidia-smi shows: {_OTHER_BUILDS}. {_ON_THE_CPU}",
    )
    require(
        not has_card,
        f"There is a GPU, but CUDA does not start: {' '.join(reasons[-1:]).rstrip('.')}. Check "
        f"that nvidia-smi works and that the driver is recent enough: {build}. {_ON_THE_CPU}",
    )
    return "torch finds no GPU"


def _require_kernels() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch has two long warnings of its own for such a card
        built = [] if torch.version.hip else torch.cuda.get_arch_list()
        cards = [torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())]
    unfit = [card for card in cards if built and not any(_runs_on(code, card) for code in built)]
    if unfit:
        others = "Or name only the other GPUs in CUDA_VISIBLE_DEVICES. " * (len(unfit) < len(cards))
        raise SedmetaError(
            f"torch {torch.__version__} has no kernels for the {unfit[0].name} "
            f"(sm_{unfit[0].major}{unfit[0].minor}), only for {', '.join(built)}. Install a torch "
            "built for this card, such as one for CUDA 12.6 for a V100 or an older card: "
            f"{_OTHER_BUILDS}. {others}{_ON_THE_CPU}"
        )


def _runs_on(code: str, card: Any) -> bool:
    """Machine code (`sm_80`) serves later cards of its generation; PTX (`compute_80`), any."""
    built_for = divmod(int(re.sub(r"\D", "", code)), 10)
    portable = code.startswith("compute_")
    return built_for <= (card.major, card.minor) and (portable or built_for[0] == card.major)


@contextmanager
def exact_float32() -> Iterator[None]:
    """Turn TF32 off for convolutions, RNNs and matrix products, and restore the settings after.

    TF32 keeps 10 bits of each factor, so a result would depend on the kernel that the size of its
    batch happened to select.
    """
    backends: Any = torch.backends
    cudnn = backends.cudnn
    operations = [cudnn.conv, cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul]
    precisions = [operation.fp32_precision for operation in operations]

    def make_exact() -> None:
        for operation in operations:
            operation.fp32_precision = "ieee"

    # torch has older switches too, and refuses to read one that contradicts the newer ones.
    make_exact()
    products = torch.get_float32_matmul_precision()
    try:
        allowed = cudnn.allow_tf32
    except RuntimeError:
        allowed = True
    try:
        cudnn.allow_tf32 = False
        torch.set_float32_matmul_precision("highest")
        make_exact()
        yield
    finally:
        cudnn.allow_tf32 = allowed
        torch.set_float32_matmul_precision(products)
        for operation, precision in zip(operations, precisions, strict=True):
            operation.fp32_precision = "none"  # inherits, where that gives what it was
            if operation.fp32_precision != precision:
                operation.fp32_precision = precision
