"""Results on stdout: a table for a person at a terminal, and JSON for a program."""

import json
import re
import sys
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sedmeta._utils.console import is_first_rank

_MEANINGS = {
    "acc": "accuracy",
    "map": "mean average precision",
    "macro_precision": "mean precision of the classes",
    "acc_transductive": "with queries scored together",
    "map_transductive": "likewise",
    "macro_precision_transductive": "likewise",
    "event_f1": "F1 of events",
    "psds1": "PSDS, strict on timing",
    "psds2": "PSDS, strict on confusions",
    "segment_f1": "F1 of 1 s segments",
    "segment_f1_best": "the same at the best thresholds",
    "mpauc": "mean partial ROC area of segments",
}
_INTERVAL = re.compile("_(low|high|ci95)$")


def print_json(results: object) -> None:
    """From the first rank only."""
    if is_first_rank():
        print(json.dumps(results, indent=2, ensure_ascii=False))


def print_results(results: Mapping[str, Any]) -> None:
    """Metrics by name, or a dict of those for each of several runs."""
    if not sys.stdout.isatty():
        print_json(results)
    elif is_first_rank():
        is_nested = any(isinstance(own, Mapping) for own in results.values())
        for title, metrics in results.items() if is_nested else [("metric", results)]:
            print()
            print_table([(title, "value", "95% interval", ""), *_metric_rows(metrics)], digits=3)


def _metric_rows(metrics: Mapping[str, float]) -> Iterator[tuple]:
    for name, value in metrics.items():
        if not _INTERVAL.search(name):
            low, high = metrics.get(f"{name}_low"), metrics.get(f"{name}_high")
            if (half := metrics.get(f"{name}_ci95")) is not None:
                low, high = value - half, value + half
            interval = "" if low is None or high is None else f"{low:.3f} to {high:.3f}"
            yield name, value, interval, _MEANINGS.get(name, "")


def print_table(rows: Sequence[Sequence[object]], digits: int = 6) -> None:
    """In aligned columns, with numbers to the right and a dash for None."""
    columns = []
    for cells in zip(*rows, strict=True):
        texts = [_as_text(cell, digits) for cell in cells]
        is_numeric = any(not isinstance(cell, str) for cell in cells)
        widest = max(map(_width, texts))
        padded = ((text, " " * (widest - _width(text))) for text in texts)
        columns.append([gap + text if is_numeric else text + gap for text, gap in padded])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def _as_text(cell: object, digits: int) -> str:
    """With control characters escaped, as a terminal would obey those in a file's name."""
    if isinstance(cell, float):
        return f"{cell:.{digits}f}"
    text = "-" if cell is None else str(cell)
    return re.sub(r"[\0-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(bool(unicodedata.combining(letter)) for letter in text)
