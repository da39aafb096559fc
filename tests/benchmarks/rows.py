"""What a benchmark row is, and helpers for timing one."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from lightning import Callback

from sedmeta.runs.training import fit

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
ON_GPU = DEVICE.type == "cuda"
PEAK_OF_COMMAND = "peak_kb"


@dataclass(frozen=True)
class Row:
    """`ours` and `baseline` take the folder that `prepare` filled, and return seconds."""

    name: str
    baseline_name: str
    ours: Callable[[Path], float]
    baseline: Callable[[Path], float]
    prepare: Callable[[Path], object] = lambda folder: None


def now():
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work, repeats=1, warm_up=0):
    times = []
    for _ in range(warm_up + repeats):
        start = now()
        work()
        times.append(now() - start)
    return statistics.median(times[warm_up:])


class Timed(Exception):
    pass


class StepTimer(Callback):
    """Times whole turns of the training loop, data and logging included, then ends the run."""

    def __init__(self, warm_up: int, steps: int):
        self.warm_up, self.steps = warm_up, steps

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.warm_up:
            self.start = now()
        if trainer.global_step == self.warm_up + self.steps:
            raise Timed((now() - self.start) / self.steps)


def step_through_fit(preset, folder, options):
    timing = {"warm_up": 10, "steps": 100} if ON_GPU else {"warm_up": 2, "steps": 3}
    timer = {"class_path": f"{__name__}.StepTimer", "init_args": timing}
    places = {"data.root": folder / "data", "data.cache": folder / "cache"}
    try:
        fit(preset, folder / "run", {**places, "trainer.callbacks": [timer], **options})
    except Timed as timed:
        return timed.args[0]


def peak_kb(process):
    """Unlike getrusage's, this figure does not start from the parent's. It is 0 once ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) if found else 0


def command_seconds(folder, *arguments):
    """From the start of a new process to its end."""
    command, start, peak = [sys.executable, "-m", "sedmeta", *arguments], now(), 0
    environment = os.environ | {"PYTHONPATH": str(Path.cwd())}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, peak_kb(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0, (folder / "log").read_text()
    (folder / PEAK_OF_COMMAND).write_text(str(peak))
    return now() - start


class ExitAtFirstStep(Callback):
    def on_train_batch_end(self, *_):
        os._exit(0)


def first_step_seconds(preset, folder, cache):
    places = "--data.root=data", f"--data.cache={cache}", "--out=run"
    return command_seconds(
        folder, "fit", preset, *places, f"--trainer.callbacks=[{__name__}.ExitAtFirstStep]"
    )
