"""Work on many files at once."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from sedmeta.contracts.errors import SedmetaError

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 128  # results, so that the threads go on while the caller writes


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def attempt(work: Callable[..., Result], *arguments: object) -> Result | SedmetaError:
    try:
        return work(*arguments)
    except SedmetaError as error:
        return error


def map_files(
    work: Callable[[Item], Result], items: Iterable[Item], start_thread: Callable | None = None
) -> Iterator[Result | SedmetaError]:
    """The results in order, with a bad file's error in place of its result.

    Threads are enough: decoding, resampling and the FFT all release the interpreter's lock.
    """

    threads = min(usable_cores(), 16)
    pending: deque[Future] = deque()
    pool = ThreadPoolExecutor(threads, initializer=start_thread)
    try:
        for item in items:
            pending.append(pool.submit(attempt, work, item))
            if len(pending) > _AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
