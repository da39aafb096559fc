"""Real `sedmeta` processes, meeting on loopback."""

import json
import os
import socket
import subprocess
import sys
from typing import NamedTuple

import torch

from tests import quick
from tests.emulated_cuda.forks import Fork, command

LOOPBACK = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
EXACT = ["--trainer.precision=64", "--trainer.accelerator=cpu", "--model.dropout=0"]
METHODS = {
    "maml_gb": ("class_folders", ["maml_gb/demo", *quick.SMALL_MAML, "--data.tasks=5"]),
    "mmt": (
        "recordings",
        ["mmt/demo", *quick.DETECTION, "--model.inner_rate=0.1", "--data.time_shift=0.2"],
    ),
}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        assert self.status == 1, self.out
        assert self.err.count("sedmeta: ") == 1, self.err
        return self.err.partition("sedmeta: ")[2]


def command_for(method, request):
    corpus, options = METHODS[method]
    return ["fit", *options, "--data.root", request.getfixturevalue(corpus)]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start(*arguments, launcher=("-m", "sedmeta"), **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, (*launcher, *arguments))],
        env=os.environ | LOOPBACK | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_ranks(ranks, *arguments, prepare=None, emulated=False, **variables):
    """The outcome of a command in a forked process for each rank's own variables."""
    work, shared = command(*arguments, prepare=prepare), LOOPBACK | {"MASTER_PORT": free_port()}
    processes = [Fork(work, emulated, **shared | variables | own) for own in ranks]
    try:
        return [finish(process) for process in processes]
    finally:
        for process in processes:
            process.kill()


def as_nodes(count):
    return [{"NODE_RANK": node} for node in range(count)]


def as_torchrun(count):
    launch = {"TORCHELASTIC_RUN_ID": "test", "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    return [launch | {"RANK": rank, "LOCAL_RANK": rank} for rank in range(count)]


def finish(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    return Outcome(process.returncode, out, err)


def results_of(process):
    return finish(process).json


def weights(run, name="last"):
    return torch.load(run / "checkpoints" / f"{name}.ckpt", weights_only=True)["state_dict"]
