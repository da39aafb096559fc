"""Keeping freed memory for the next step."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST = 2**31 - 1  # bytes that mallopt can take
_SETTLED = 2**25  # where glibc's own adaptive threshold ends up; it cannot be switched back on
_users: list[object] = []


def _keep_blocks_up_to(size: int) -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, size)
    libc.mallopt(_M_TRIM_THRESHOLD, min(2 * size, _LARGEST))
    libc.malloc_trim(0)


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Stop glibc from handing every large tensor back to the kernel, for a while.

    Otherwise each step faults all its pages in afresh, which takes half its time on a CPU.
    """
    is_glibc = platform.libc_ver()[0] == "glibc"
    if is_glibc and not _users:
        _keep_blocks_up_to(_LARGEST)
    _users.append(None)
    try:
        yield
    finally:
        _users.pop()
        if is_glibc and not _users:
            _keep_blocks_up_to(_SETTLED)
