"""The whole life of a process on the emulated device."""

import os
import sys

from tests.emulated_cuda.machine import counts, faults
from tests.emulated_cuda.runtime import emulate_cuda

FAULT_STATUS = 70
_SUMMARY = "emulated CUDA counted: "


def run_and_exit(work, emulated=True):
    """End the process with the status that `work` returns, or with 70 after any fault."""
    if emulated:
        emulate_cuda()
    try:
        status = int(work() or 0)
    except SystemExit as stop:
        status = stop.code
    except Exception:
        sys.excepthook(*sys.exc_info())
        status = 1
    if emulated:
        summary = ", ".join(f"{count} {name}" for name, count in counts.items()) or "0 operations"
        print(_SUMMARY + summary, *faults, sep="\nFAULT: ", file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    # Threads that hold a dispatch mode would abort the interpreter's shutdown.
    os._exit(FAULT_STATUS if faults else status)


def counts_in(stderr):
    """What an emulated process counted, by name. Empty for a real GPU."""
    summary = stderr.rpartition(_SUMMARY)[2].splitlines()[0] if _SUMMARY in stderr else ""
    entries = (entry.split(" ", 1) for entry in summary.split(", ") if entry)
    return {name: int(count) for count, name in entries}
