"""Progress bars on stderr that also read well in a cluster's log file."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(description: str, unit: str, items: Iterable | None = None, **options: Any) -> tqdm:
    seconds = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items, description, unit=unit, mininterval=seconds, maxinterval=60, delay=1, **options
    )
