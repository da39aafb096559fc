"""Telling the user what was not heard as it is: once, and counted by kind."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from sedmeta._utils.console import is_first_rank
from sedmeta.core.errors import some_of

log = logging.getLogger(__name__)

CUT_SHORT = "Cut short or damaged, and read as far as there is sound"
WRONG_HEADER = "Longer than the header says, and read to the end"

_gathered: ContextVar[dict[str, set[Path]] | None] = ContextVar("notices", default=None)


def notice(kind: str, path: Path) -> None:
    """Report that `kind` is true of a file: now, or when `gathering_notices` ends."""
    gathered = _gathered.get()
    if gathered is None:
        _warn(_summary(kind, {path}))
    else:
        gathered.setdefault(kind, set()).add(path)


def _warn(message: str) -> None:
    if is_first_rank():
        log.warning(message)


def _summary(kind: str, paths: set[Path]) -> str:
    names = {path.absolute(): str(path) for path in sorted(paths)}
    return f"{kind} ({len(names)}): {some_of(names.values())}."


@contextmanager
def gathering_notices(tell: Callable[[str], None] | None = None) -> Iterator[None]:
    """Hold notices back, then give one line for each kind to `tell`, or else to the log.

    It is a decorator too. Within another such block, one without a `tell` leaves them to that.
    """
    if tell is None and _gathered.get() is not None:
        yield
        return
    gathered: dict[str, set[Path]] = {}
    token = _gathered.set(gathered)
    try:
        yield
    finally:
        _gathered.reset(token)
        for kind, paths in sorted(gathered.items()):
            (tell or _warn)(_summary(kind, paths))
