"""Values that one forward pass records and later passes reuse, in the order of the calls.

This is how queries get the support set's batch statistics, and how the passes of a finite
difference get the same dropout masks.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

_Source = Callable[[Callable[[], Any]], Any]

_source: ContextVar[_Source | None] = ContextVar("tape", default=None)


class Tape:
    """A list of the values that `taped` calls gave in one pass."""

    def __init__(self) -> None:
        self.values: list[Any] = []

    def recording(self) -> AbstractContextManager[None]:
        """Within this, `taped` computes its values and adds them to the tape."""

        def record(compute: Callable[[], Any]) -> Any:
            self.values.append(compute())
            return self.values[-1]

        return _using(record)

    def replaying(self) -> AbstractContextManager[None]:
        """Within this, `taped` gives the recorded values, from the first."""
        return _using(_Replay(self.values))


class _Replay:
    def __init__(self, values: list[Any]) -> None:
        self.values = iter(values)

    def __call__(self, compute: Callable[[], Any]) -> Any:
        return next(self.values)


@contextmanager
def _using(source: _Source) -> Iterator[None]:
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)


def tape_is_running() -> bool:
    """Whether a tape is recording or replaying."""
    return _source.get() is not None


def tape_is_replaying() -> bool:
    """Whether `taped` gives recorded values."""
    return isinstance(_source.get(), _Replay)


def taped[Value](compute: Callable[[], Value]) -> Value:
    """The result of `compute`, or the value recorded at this point if a tape is replaying."""
    source = _source.get()
    return compute() if source is None else source(compute)
