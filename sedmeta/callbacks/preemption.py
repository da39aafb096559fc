"""Hearing a scheduler's request to stop, on whichever rank it arrives."""

import signal
import threading
from types import FrameType

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGUSR1") if hasattr(signal, name)]


class StopRequest:
    """The handler only takes note: ranks must agree on a step before any of them acts."""

    def __init__(self) -> None:
        self.signal = 0

    def listen(self) -> None:
        """Replaces Lightning's handlers, which hang a group that is signalled unevenly.

        Lightning puts the process's own handlers back when it finishes.
        """
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                signal.signal(number, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.signal = number
