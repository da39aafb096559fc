"""Progress on stderr: a bar on a terminal, and a plain line now and then in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LOG_SECONDS = 30, 600  # the least and the most between two lines


class _LogLines(tqdm):
    """Each line waits a fifth of the time so far, so that a day's work takes about 160."""

    has_spoken = False

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        if msg is None or self.has_spoken:  # an empty message is the last, from `close`
            self.has_spoken, (least, most) = True, LOG_SECONDS
            self.mininterval = min(max(self.format_dict["elapsed"] / 5, least), most)
            print(self, file=sys.stderr, flush=True)


def progress(description: str, unit: str, items: Iterable | None = None, **options: Any) -> tqdm:
    """tqdm, with its `options`. Work that is soon over shows nothing."""
    if sys.stderr.isatty():
        options = {"mininterval": 0.2, "delay": 1, "dynamic_ncols": True} | options
        return tqdm(items, description, unit=unit, **options)
    options |= {"mininterval": LOG_SECONDS[0], "miniters": 1, "delay": 1e-9, "leave": False}
    shown = _LogLines(items, description, unit=unit, **options)
    if not shown.disable:
        count = "{n_fmt} of {total_fmt} after {elapsed}, {remaining} to go"
        count = count if shown.total else "{n_fmt} after {elapsed}"
        shown.bar_format = "{desc}: {unit} " + count + "{postfix}"
    return shown
