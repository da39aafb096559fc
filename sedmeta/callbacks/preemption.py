"""Hearing a scheduler's or a user's request to stop, on whichever rank it arrives."""

import signal
import threading
import time
from types import FrameType

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGUSR1") if hasattr(signal, name)]


class StopRequest:
    """The handler only takes note: ranks must agree on a step before any of them acts."""

    def __init__(self) -> None:
        self.signal = 0
        self.since = 0.0

    def listen(self) -> None:
        """Replaces Lightning's handlers, which hang a group that is signalled unevenly.

        Lightning puts the process's own handlers back when it finishes.
        """
        if threading.current_thread() is threading.main_thread():
            in_background = signal.getsignal(signal.SIGINT) is signal.SIG_IGN
            for number in _SIGNALS + [signal.SIGINT] * (not in_background):
                signal.signal(number, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        # A launcher passes on the first Ctrl-C at once, which is no second one.
        if number == self.signal == signal.SIGINT and time.monotonic() - self.since > 1:
            raise KeyboardInterrupt
        if not self.signal:
            self.signal, self.since = number, time.monotonic()
