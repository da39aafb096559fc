"""Making a sweep's runs on this computer, in a process for each GPU."""

import contextlib
import logging
import multiprocessing
import os
import signal
import threading
import traceback
from collections import deque
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait
from typing import Any, NoReturn

from sedmeta._utils.console import is_first_rank, report_on_stderr
from sedmeta._utils.lazy import heavy_imports
from sedmeta._utils.parallel import usable_cores
from sedmeta._utils.progress import progress
from sedmeta.core.errors import Preempted, SedmetaError, require
from sedmeta.studies.other_tests import ensure_tested
from sedmeta.studies.sweep_plan import Job

log = logging.getLogger(__name__)

_START_METHOD = "spawn"  # CUDA does not survive a fork
_STOPS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, n)]
_LAUNCHERS_VARIABLES = ("SLURM_", "TORCHELASTIC_")


def run_here(jobs: list[Job], at_once: int | None, wandb: str | None) -> dict[str, str]:
    """Make the runs, and return what went wrong in each that failed, by its name.

    Raises:
        Preempted: After a signal, once each run under way is saved. A second signal kills them.
    """
    import torch

    require(
        is_first_rank(),
        "A sweep starts its own processes. Run it as one task (--ntasks=1), or use --slurm.",
    )
    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
    gpus: list[str | None] = [*visible.split(",")[:count]] or [None]
    at_once = min(at_once or len(gpus), len(jobs))
    threads = max(1, min(usable_cores(), torch.get_num_threads()) // at_once)
    workers = [_Worker(gpus[slot % len(gpus)], threads, wandb) for slot in range(at_once)]
    failures: dict[str, str] = {}
    log.info(f"Runs: {len(jobs)}, {at_once} at a time. Each has a .log beside its folder.")
    # On a terminal only: a log has a line for each run.
    bar = progress(
        "Sweep", "run", total=len(jobs), delay=0, mininterval=0, leave=False, disable=None
    )
    with _signals_raise(), bar:
        try:
            for done, (job, failure) in enumerate(_outcomes(workers, deque(jobs)), 1):
                failures |= {job.name: failure} if failure else {}
                outcome = "failed" if failure else "is finished"
                log.info(f"[{done}/{len(jobs)}] {job.name} {outcome}.")
                bar.update()
        finally:
            _stop(workers)
    return failures


class _Worker:
    """A process that lasts for many runs, to import torch only once. It is given one at a time."""

    def __init__(self, gpu: str | None, threads: int, wandb: str | None) -> None:
        self.settings = gpu, threads, wandb
        self.process: Any = None
        self.is_busy = False

    def begin(self, job: Job) -> None:
        self.job, self.is_busy = job, True
        if self.process is None:
            context: Any = multiprocessing.get_context(_START_METHOD)
            self.pipe, far_end = context.Pipe()
            process = context.Process(target=_serve, args=(far_end, *self.settings))
            process.start()
            self.process = process
            far_end.close()
        with contextlib.suppress(OSError):  # `failure` will tell how it ended
            self.pipe.send(job)

    def failure(self) -> str | None:
        self.is_busy = False
        with contextlib.suppress(EOFError, OSError):
            return self.pipe.recv()
        self.process.join()
        status, self.process = self.process.exitcode, None
        if (number := -status if status < 0 else status - 128) in _STOPS:
            raise Preempted(number)
        return "It was killed, perhaps for memory." if status < 0 else f"It exited with {status}."


def _outcomes(workers: list[_Worker], waiting: deque[Job]) -> Iterator[tuple[Job, str | None]]:
    idle, busy = list(workers), dict[Any, _Worker]()
    while waiting or busy:
        while waiting and idle:
            worker = idle.pop(0)
            worker.begin(waiting.popleft())
            busy[worker.pipe] = worker
        for pipe in wait(list(busy)):
            idle.append(worker := busy.pop(pipe))
            yield worker.job, worker.failure()


def _stop(workers: list[_Worker]) -> None:
    living = [worker for worker in workers if worker.process]
    try:
        for worker in living:
            with contextlib.suppress(OSError):
                worker.pipe.send(None)
            if worker.is_busy:
                worker.process.terminate()  # it saves its run first
        for worker in living:
            worker.process.join()
    finally:
        for worker in living:
            worker.process.kill()


@contextlib.contextmanager
def _signals_raise() -> Iterator[None]:
    def stop(number: int, _: object) -> NoReturn:
        raise KeyboardInterrupt(number)  # logging would swallow an ordinary exception

    numbers = _STOPS if threading.current_thread() is threading.main_thread() else []
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    except KeyboardInterrupt as interruption:
        raise Preempted(*interruption.args) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _serve(pipe: Connection, gpu: str | None, threads: int, wandb: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep hears Ctrl-C too, and passes it on
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    # Within a cluster's job too, each run is one process and not a rank of the job.
    for name in [name for name in os.environ if name.startswith(_LAUNCHERS_VARIABLES)]:
        del os.environ[name]
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    with heavy_imports():
        import torch

        import sedmeta.runs.training  # noqa: F401

    torch.set_num_threads(threads)
    try:
        while job := pipe.recv():
            pipe.send(_attempt(job, wandb))
    except EOFError, ConnectionError:
        return
    except Preempted as stop:
        raise SystemExit(128 + stop.signal) from None


def _stop_when_orphaned() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _attempt(job: Job, wandb: str | None) -> str | None:
    """What went wrong, if anything. A finished run returns from `fit` once it has been checked."""
    import torch

    from sedmeta.callbacks.wandb_logger import Wandb
    from sedmeta.runs.training import fit

    with job.folder.with_suffix(".log").open("a") as file, contextlib.redirect_stderr(file):
        report_on_stderr()
        torch.compiler.reset()  # each run's shapes would count against one limit of recompilations
        try:
            logging_to = Wandb(wandb, job.folder.parent.name) if wandb else None
            fit(job.preset, job.folder, job.arguments, wandb=logging_to)
            for name, root in job.other_tests.items():
                ensure_tested(job.folder, name, root, job.named_modules())
        except Preempted:
            raise
        except Exception as error:
            if not isinstance(error, SedmetaError):
                traceback.print_exc()
            return str(error) or repr(error)
    return None
