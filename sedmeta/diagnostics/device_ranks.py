"""The part of the device check that takes a process for each GPU."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

from sedmeta._utils.files import read_text

FOLDER_VARIABLE = "SEDMETA_DEVICE_CHECK"
"""Tells a process that it is one of the ranks, and where their files are."""
_TIME_LIMIT = 300  # a fault in NCCL's set-up most often shows as a hang
_SUMMED_VALUES = 6_000_000  # as many as MAML-GB's step exchanges


def run_ranks(count: int, folder: Path) -> str | None:
    """Run the check in `count` processes, and say what went wrong with them, if anything."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {FOLDER_VARIABLE: folder, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    shared |= {"TORCHELASTIC_RUN_ID": "check", "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    # As Lightning does, start the ranks in the way that this command was started.
    is_command = sys.argv[1:] == ["check", "--device"]
    words = sys.orig_argv[1:] if is_command else ["-m", "sedmeta", "check", "--device"]
    logs, processes = [folder / f"rank{rank}.log" for rank in range(count)], []
    try:
        for rank, path in enumerate(logs):
            own = shared | {"RANK": rank, "LOCAL_RANK": rank}
            variables = os.environ | {name: str(value) for name, value in own.items()}
            with path.open("w") as log:
                command = [sys.executable, *words]
                processes.append(subprocess.Popen(command, env=variables, stdout=log, stderr=log))
        return _wait_for(processes, logs)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _wait_for(processes: list[subprocess.Popen], logs: list[Path]) -> str | None:
    deadline = time.monotonic() + _TIME_LIMIT
    while time.monotonic() < deadline:
        statuses = [process.poll() for process in processes]
        for rank, status in enumerate(statuses):
            if status:
                ending = " ".join(read_text(logs[rank]).strip().splitlines()[-3:])
                return f"Rank {rank} ended with status {status}: {ending}"
        if None not in statuses:
            return None
        time.sleep(0.1)
    return (
        f"The ranks had not finished after {_TIME_LIMIT} s. If NCCL hangs, try NCCL_P2P_DISABLE=1, "
        "and see what `sedmeta fit` prints with NCCL_DEBUG=INFO."
    )


def time_a_sum(device: torch.device) -> str:
    """Sum a known tensor over the ranks, and describe how that went."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    for _ in range(2):  # the first also opens the connections
        values = torch.full((_SUMMED_VALUES,), rank + 1.0, device=device)
        torch.cuda.synchronize()
        start = time.perf_counter()
        dist.all_reduce(values)
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
    if not (values == ranks * (ranks + 1) / 2).all():
        raise ArithmeticError("the sum over the ranks is wrong")
    return f"{4 * _SUMMED_VALUES // 10**6} MB summed rightly in {1000 * seconds:.1f} ms"
