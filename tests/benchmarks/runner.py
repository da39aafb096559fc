"""`make bench`: time the headline rows against their baselines, and write bench.json.

`ROWS=all` runs every row, and `ROWS="word ..."` those with one of the words in their name.
Under `taskset -c 0` the times are CPU time.
"""

import contextlib
import json
import logging
import multiprocessing
import os
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import zip_longest
from pathlib import Path

import torch

from sedmeta._utils.allocator import reusing_freed_memory
from tests.benchmarks import (
    corpora,
    detection,
    few_shot,
    find,
    own_audio,
    pretrained,
    review,
    scoring,
    studies,
)
from tests.benchmarks.rows import PEAK_OF_COMMAND, peak_kb

_GROUPS = few_shot, detection, scoring, corpora, own_audio, find, review, pretrained, studies
ROWS = [row for group in _GROUPS for row in group.ROWS]
_COLUMNS = ["Row", "s", "MB", "Equal terms", "s", "MB", "Ratio", "As it ships", "s", "MB", "Ratio"]


def measure(folder, index, side):
    """Seconds and peak megabytes: of the GPU where the row used one, or else of the process."""
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    os.chdir(folder)
    os.environ["SEDMETA_CACHE"] = "cache"
    PEAK_OF_COMMAND.unlink(missing_ok=True)
    row = ROWS[index]
    with Path("stderr").open("w") as log, contextlib.redirect_stderr(log):
        if side == "prepare":
            row.prepare()
            return {}
        with reusing_freed_memory() if side in row.baselines else contextlib.nullcontext():
            seconds = ({"ours": row.ours} | row.baselines | row.peers)[side]()
    host_kb = int(PEAK_OF_COMMAND.read_text()) if PEAK_OF_COMMAND.exists() else peak_kb("self")
    peak = torch.cuda.max_memory_allocated() or host_kb * 1024
    return {"seconds": seconds, "peak_mb": round(peak / 2**20)}


def in_new_process(*arguments):
    os.sync()  # or one side would wait for the disk to take the other's files
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(measure, *arguments).result()


def table_lines(name, ours, baselines, peers):
    """A line for each baseline and peer, the two side by side."""

    def cells(side):
        return [f"{side['seconds']:.{3 if side['seconds'] < 1000 else 5}g}", str(side["peak_mb"])]

    def compared(sides):
        return [[k, *cells(v), f"{v['seconds'] / ours['seconds']:.1f}"] for k, v in sides.items()]

    for own, plain, peer in zip_longest([[name, *cells(ours)]], *map(compared, (baselines, peers))):
        yield (own or [""] * 3) + (plain or [""] * 4) + (peer or [""] * 4)


def is_wanted(row, words):
    if not words:
        return row.headline
    return any(word == "all" or word.lower() in row.name.lower() for word in words)


def main(words):
    wanted = {index: row for index, row in enumerate(ROWS) if is_wanted(row, words)}
    if not wanted:
        sys.exit("\n".join(["No row has that in its name. They are:", *(r.name for r in ROWS)]))
    print(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")
    results = []
    for index, row in wanted.items():
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(folder, index, "prepare")
            ours = in_new_process(folder, index, "ours")
            baselines, peers = (
                {name: in_new_process(folder, index, name) for name in sides}
                for sides in (row.baselines, row.peers)
            )
        for line in table_lines(row.name, ours, baselines, peers):
            print(f"| {' | '.join(line)} |", flush=True)
        results.append({"name": row.name, **ours, "baselines": baselines, "peers": peers})
        Path("bench.json").write_text(json.dumps(results, indent=2) + "\n")
