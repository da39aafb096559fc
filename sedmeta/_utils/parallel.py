"""Work on many files at once."""

import contextvars
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from sedmeta.core.errors import SedmetaError

_AHEAD = 128  # groups, so that the threads go on while the caller writes


def usable_cores() -> int:
    """The cores on which this process may run."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def attempt[Result](work: Callable[..., Result], *arguments: object) -> Result | SedmetaError:
    """The result of `work`, or the fault that it found in its input."""
    try:
        return work(*arguments)
    except SedmetaError as error:
        return error


def in_groups[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Consecutive lists of `size` items. The last may be shorter."""
    rest = iter(items)
    return iter(lambda: list(itertools.islice(rest, size)), [])


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The items, none of which is None, each made in a thread while the one before is used."""
    context = contextvars.copy_context()
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(context.run, lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = pool.submit(context.run, lambda: next(items, None))
            yield item


def map_files[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    group: int = 1,
    start_thread: Callable | None = None,
) -> Iterator[Result | SedmetaError]:
    """The results in order, with a bad file's error in place of its result.

    Threads are enough: decoding, resampling and the FFT all release the interpreter's lock. A
    thread takes `group` items at a time, for work that costs less than handing it over.
    """

    def work_on(own: list[Item]) -> list[Result | SedmetaError]:
        return [attempt(work, item) for item in own]

    pending: deque[Future] = deque()
    pool = ThreadPoolExecutor(min(usable_cores(), 16), initializer=start_thread)
    try:
        for own in in_groups(items, group):
            pending.append(pool.submit(contextvars.copy_context().run, work_on, own))
            if len(pending) > _AHEAD:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
