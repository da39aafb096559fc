"""`sedmeta check --device`: try each fast path and both main steps on the devices present."""

import collections
import importlib.metadata
import logging
import os
import platform
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import torch
import torch.distributed as dist

from sedmeta import __version__
from sedmeta._utils.files import read_json, write_json
from sedmeta._utils.parallel import usable_cores
from sedmeta.config.cluster import launched_devices
from sedmeta.config.trainer import own_seed
from sedmeta.core.errors import SedmetaError, require
from sedmeta.corpora.check import CheckReport
from sedmeta.diagnostics.device_ranks import FOLDER_VARIABLE, run_ranks, time_a_sum
from sedmeta.diagnostics.device_steps import FAST_PATHS, Steps, take_steps, write_sounds
from sedmeta.ops.devices import choose_accelerator

log = logging.getLogger(__name__)

_FINDINGS = "ranks.json"
_TERAFLOPS_FOR_FULL_BATCHES = 1
_NEEDS_TRITON = "a GPU of capability 8.0 or more, Triton, a C compiler and Python's headers"
_NEEDS = {"triton": _NEEDS_TRITON, "compile": _NEEDS_TRITON, "cuda_graph": "a GPU"}


@own_seed()
def check_device() -> CheckReport:
    """Versions, each fast path's agreement with the plain one, step times and memory.

    It needs no data. With several GPUs it also tries NCCL, in a process for each. Print the result
    for a bug report; its `problems` are empty if all is well.
    """
    if FOLDER_VARIABLE in os.environ:
        return _check_as_a_rank(Path(os.environ[FOLDER_VARIABLE]))
    require(
        set(launched_devices().values()) == {1},
        "This check starts its own processes. Run it as one task, without torchrun.",
    )
    report = CheckReport(_versions())
    try:
        device = torch.device(choose_accelerator())
    except SedmetaError as error:
        report.problems.append(str(error))
        return report
    count = torch.cuda.device_count() if device.type == "cuda" else 0
    with tempfile.TemporaryDirectory() as scratch, _failure_noted("The device", report):
        folder, full_size = Path(scratch), _is_quick(device)
        report.counts["device"] = _cards(count) or f"CPU, {torch.get_num_threads()} threads"
        write_sounds(folder)
        for preset in FAST_PATHS:
            for fast in (True, False):
                _try_steps(report, preset, folder, device, full_size, fast)
        if count > 1:
            log.info(f"Trying NCCL and both steps on {count} GPUs.")
            write_json(folder / _FINDINGS, {"full_size": full_size, **asdict(CheckReport())})
            failure, found = run_ranks(count, folder), read_json(folder / _FINDINGS)
            report.counts |= found["counts"]
            report.notes += found["notes"]
            report.problems += found["problems"] + ([failure] if failure else [])
        if not full_size:
            report.notes.append("The batches are smaller than the presets', to keep this short.")
    return report


def _check_as_a_rank(folder: Path) -> CheckReport:
    """The first rank writes down what is known after each part, as the next may hang."""
    report, path = CheckReport(), folder / _FINDINGS
    full_size, count = read_json(path)["full_size"], int(os.environ["WORLD_SIZE"])
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))

    def save() -> None:
        if device.index == 0:
            write_json(path, {"full_size": full_size, **asdict(report)})

    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device)
    report.counts[f"NCCL on {count} GPUs"] = time_a_sum(device)
    save()
    for preset in FAST_PATHS:
        steps = take_steps(preset, folder, device, full_size, fast=True, ranks=count)
        _add_steps(report, f"{preset} on {count} GPUs", steps)
        save()
    return report


def _try_steps(
    report: CheckReport, preset: str, folder: Path, device: torch.device, full: bool, fast: bool
) -> None:
    title = preset if fast else f"{preset} without fast paths"
    log.info(f"Trying {title}.")
    with _failure_noted(title, report):
        steps = take_steps(preset, folder, device, full, fast)
        _add_steps(report, title, steps)
        for path in FAST_PATHS[preset] if fast else ():
            report.counts.setdefault(
                f"{title}, {path}", f"not tried, as it needs {_NEEDS.get(path)}"
            )


def _add_steps(report: CheckReport, title: str, steps: Steps) -> None:
    memory = f", {steps.peak_bytes / 2**30:.2f} GiB at most" * bool(steps.peak_bytes)
    report.counts[title] = (
        f"{1000 * steps.seconds:.1f} ms a step{memory} ({steps.batch}, {steps.precision})"
    )
    for path, verdict in steps.verdicts.items():
        report.counts[f"{title}, {path}"] = (
            str(verdict)
            if verdict.fault
            else f"agrees within rounding: {verdict.error:.2%} from its reference, "
            f"checked in {verdict.seconds:.1f} s"
        )
        if verdict.fault:
            report.notes.append(f"{title} will train without {path}. Please report this.")
    if not steps.ranks_agree:
        report.problems.append(f"{title}: the ranks ended with different weights.")


@contextmanager
def _failure_noted(title: str, report: CheckReport) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # whatever it is, the report is what it was made for
        log.warning(f"{title} failed.", exc_info=True)
        report.problems.append(f"{title} raised {type(error).__name__}: {error}")


def _is_quick(device: torch.device) -> bool:
    """Whether the presets' own batches fit the time. A GPU may be small, shared or throttled."""
    if device.type != "cuda":
        return False
    square = torch.ones(2048, 2048, device=device)
    for _ in range(2):  # the first also loads cuBLAS
        start = time.perf_counter()
        (square @ square)[0, 0].item()
    return 2 * len(square) ** 3 / (time.perf_counter() - start) > _TERAFLOPS_FOR_FULL_BATCHES * 1e12


def _cards(count: int) -> str:
    cards = map(torch.cuda.get_device_properties, range(count))
    kinds = collections.Counter(
        f"{card.name} (capability {card.major}.{card.minor}, {card.total_memory / 2**30:.0f} GiB)"
        for card in cards
    )
    return ", ".join(f"{number} x {kind}" for kind, number in kinds.items())


def _versions() -> dict[str, str]:
    installed = {own.name: own.version for own in importlib.metadata.distributions()}
    packages = (name for name in sorted(installed) if _is_relevant(name.lower()))
    versions = {
        "sedmeta": __version__,
        "system": f"Python {platform.python_version()}, {platform.platform()}, "
        f"{usable_cores()} cores",
        "torch": f"{torch.__version__}, for CUDA {torch.version.cuda}",
        "libraries": ", ".join(f"{name} {installed[name]}" for name in packages),
    }
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True, check=False)
        versions["driver"] = (answer.stdout or answer.stderr).partition("\n")[0]
    return versions


def _is_relevant(package: str) -> bool:
    return package in ("lightning", "triton") or package.startswith(
        ("nvidia-cudnn-c", "nvidia-nccl")
    )
