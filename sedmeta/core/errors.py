"""The exceptions that end a command without a traceback, and helpers that word them."""

import difflib
import signal
from collections.abc import Iterable, Sequence


class SedmetaError(Exception):
    """A fault in a user's input. The message names the place and the remedy."""


def require(condition: object, message: str) -> None:
    """Raise a `SedmetaError` with `message`, unless `condition` holds."""
    if not condition:
        raise SedmetaError(message)


def require_at_least(minimum: float, **values: float | None) -> None:
    """Refuse any of the named options that is set and lies below `minimum`."""
    for name, value in values.items():
        require(
            value is None or value >= minimum, f"{name} must be at least {minimum}, not {value}."
        )


def require_fraction(**values: float) -> None:
    """Refuse any of the named options that lies outside 0 to 1."""
    for name, value in values.items():
        require(0 <= value <= 1, f"{name} must lie between 0 and 1, not {value}.")


def refuse_problems(problems: Sequence[str], summary: str, shown: int = 10) -> None:
    """Raise one error for all `problems`, if there are any."""
    if problems:
        more = [f"and {len(problems) - shown} more"] if len(problems) > shown else []
        raise SedmetaError("\n  ".join([summary, *problems[:shown], *more]))


def some_of(names: Iterable[object], shown: int = 5) -> str:
    """A short list for a message: `a, b and 7 more`."""
    listed = [str(name) for name in names]
    more = f" and {len(listed) - shown} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + more


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest of the `known` names, if any is close."""
    names = list(known)
    closest = difflib.get_close_matches(typed, names, n=1)
    closest += [name for name in names if typed and name.startswith(typed)]
    return f" Did you mean {closest[0]}?" if closest else ""


class Preempted(Exception):
    """The run was saved and stopped, at the request of `signal`."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)
        super().__init__(f"Stopped by {self.signal.name}. The same command continues the run.")
