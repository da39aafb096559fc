"""Fresh processes that cost no imports. The emulation cannot be undone, so each use needs one."""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import torch

from tests.emulated_cuda.process import run_and_exit


def fork_server():
    """The multiprocessing context whose processes start with torch and sedmeta imported."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.emulated_cuda.preloaded"])
    with mock.patch.dict(os.environ, HIDE_TRITON="" if torch.cuda.is_available() else "1"):
        multiprocessing.forkserver.ensure_running()
    return context


class Fork:
    """Calls `work`, which must pickle, with further environment `variables`.

    It has the parts of `subprocess.Popen` that the tests use.
    """

    def __init__(self, work, emulated=False, **variables):
        self.folder = tempfile.TemporaryDirectory()
        self.logs = [Path(self.folder.name, name) for name in ("stdout", "stderr")]
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        self.process = fork_server().Process(
            target=_run, args=(work, emulated, environment, self.logs)
        )
        self.process.start()
        self.kill = self.process.kill

    def communicate(self, timeout):
        self.process.join(timeout)
        self.returncode = self.process.exitcode
        with self.folder:
            return [log.read_text(errors="replace") for log in self.logs]


def _run(work, emulated, environment, logs):
    os.environ.clear()
    os.environ.update(environment)
    for stream, log in zip((sys.stdout, sys.stderr), logs, strict=True):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream.fileno())
    run_and_exit(work, emulated)


def command(*arguments, prepare=None):
    """The work of running `sedmeta`, after a call of `prepare`."""
    return partial(_command, [str(argument) for argument in arguments], prepare)


def _command(arguments, prepare):
    from sedmeta.cli import main

    if prepare:
        prepare()
    return main(arguments)
