"""What a benchmark row is, and helpers for timing one."""

import os
import re
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch

from sedmeta._utils.parallel import usable_cores
from sedmeta.ops.precision import has_fast_bfloat16
from tests.reference.networks import DEVICE

ON_GPU = DEVICE.type == "cuda"
BFLOAT16 = has_fast_bfloat16(DEVICE.type)
PEAK_OF_COMMAND = Path("peak_kb")
REPOSITORY = Path(__file__).parents[2]
_KEEPS_FREED_MEMORY = dict.fromkeys(
    ["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(2**31 - 1)
)


@dataclass(frozen=True)
class Row:
    """Each side returns seconds, and runs in the folder that `prepare` filled.

    `baselines` do the same work on equal terms: in our precision and memory layout, and with an
    allocator that keeps freed memory. `peers` are other tools, as they ship.
    """

    name: str
    ours: Callable[[], float]
    baselines: dict[str, Callable[[], float]] = field(default_factory=dict)
    prepare: Callable[[], object] = lambda: None
    peers: dict[str, Callable[[], float]] = field(default_factory=dict)
    headline: bool = False


def now():
    """On one core it is CPU time, which other work on the machine hardly changes."""
    if ON_GPU:
        torch.cuda.synchronize()
    elif usable_cores() == 1:
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + commands.ru_utime + commands.ru_stime
    return time.perf_counter()


def seconds(work, *arguments, warm_up=0):
    """The median of three calls, or of as many as fill a second. One that takes 4 s will do."""
    for _ in range(warm_up):
        work(*arguments)
    times = []
    while (len(times) < 3 or sum(times) < 1) and max(times, default=0) < 4:
        start = now()
        work(*arguments)
        times.append(now() - start)
    return statistics.median(times)


def new_folder():
    return Path(f"out_{time.monotonic_ns()}")


def peak_kb(process):
    """Unlike getrusage's, this figure does not start from the parent's. It is 0 once ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) if found else 0


def _run_python(*arguments, **variables):
    paths, peak = [str(REPOSITORY), *filter(None, [os.environ.get("PYTHONPATH")])], 0
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(paths)}
    with Path("log").open("w") as log:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, peak_kb(process.pid))
            time.sleep(0.01)
    assert process.returncode == 0, Path("log").read_text()
    PEAK_OF_COMMAND.write_text(str(peak))


def command(*arguments):
    _run_python("-m", "sedmeta", *arguments)


def script(function, *arguments):
    """A function of plain arguments in a process of its own, so that its start-up counts too."""
    name = function.__name__
    program = f"from {function.__module__} import {name}; {name}(*{arguments!r})"
    _run_python("-c", program, **_KEEPS_FREED_MEMORY)


def call(function, *arguments):
    function(*arguments)


def title(name, as_command):
    return f"`{name}`" if as_command else f"{name}()"
