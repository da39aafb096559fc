"""`make bench [ROWS=word]`: time sedmeta against its baselines, and write bench.json."""

import contextlib
import json
import logging
import multiprocessing
import os
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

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
        seconds = row.ours() if side == "ours" else row.baselines[side]()
    host_kb = int(PEAK_OF_COMMAND.read_text()) if PEAK_OF_COMMAND.exists() else peak_kb("self")
    peak = torch.cuda.max_memory_allocated() or host_kb * 1024
    return {"seconds": seconds, "peak_mb": round(peak / 2**20)}


def in_new_process(*arguments):
    os.sync()  # or one side would wait for the disk to take the other's files
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(measure, *arguments).result()


def table_lines(name, ours, baselines):
    """A line for each baseline."""

    def cells(side):
        return [f"{side['seconds']:.{3 if side['seconds'] < 1000 else 5}g}", str(side["peak_mb"])]

    own = [name, *cells(ours)]
    for baseline, theirs in baselines.items():
        yield [*own, baseline, *cells(theirs), f"{theirs['seconds'] / ours['seconds']:.1f}"]
        own = [""] * 3
    if not baselines:
        yield own + [""] * 4


def main(words):
    print("| Row | s | MB | Baseline | s | MB | Ratio |\n|---|---|---|---|---|---|---|")
    results = []
    for index, row in enumerate(ROWS):
        if words and not any(word.lower() in row.name.lower() for word in words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(folder, index, "prepare")
            ours = in_new_process(folder, index, "ours")
            baselines = {name: in_new_process(folder, index, name) for name in row.baselines}
        for line in table_lines(row.name, ours, baselines):
            print(f"| {' | '.join(line)} |", flush=True)
        results.append({"name": row.name, **ours, "baselines": baselines})
        Path("bench.json").write_text(json.dumps(results, indent=2) + "\n")
