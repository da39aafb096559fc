"""Progress on stderr: a bar on a terminal, and a plain line now and then in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_LEAST_SECONDS, _MOST_SECONDS = 30, 600  # between two lines of a log


class _LogLines(tqdm):
    """Each line waits a fifth of the time so far, so that a day's work takes about 160."""

    due: float = _LEAST_SECONDS

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        seconds, is_last = self.format_dict["elapsed"], msg == ""
        if seconds >= self.due or (is_last and self.due > _LEAST_SECONDS):
            self.due = seconds + min(max(seconds / 5, _LEAST_SECONDS), _MOST_SECONDS)
            print(self, file=sys.stderr, flush=True)


def progress(description: str, unit: str, items: Iterable | None = None, **options: Any) -> tqdm:
    """tqdm, with its `options`. Work that is soon over shows nothing."""
    if sys.stderr.isatty():
        options = {"mininterval": 0.2, "delay": 1, "dynamic_ncols": True} | options
        return tqdm(items, description, unit=unit, **options)
    options |= {"mininterval": 1, "miniters": 1, "delay": 1, "leave": False}
    shown = _LogLines(items, description, unit=unit, **options)
    if not shown.disable:
        count = "{n_fmt} of {total_fmt} after {elapsed}, {remaining} to go"
        count = count if shown.total else "{n_fmt} after {elapsed}"
        shown.bar_format = "{desc}: {unit} " + count + "{postfix}"
    return shown
