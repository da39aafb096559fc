"""`make bench [ROWS=word]`: time sedmeta against its baselines, and write bench.json."""

import json
import logging
import multiprocessing
import os
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

from tests.benchmarks import detection, few_shot, own_audio
from tests.benchmarks.rows import PEAK_OF_COMMAND, peak_kb

ROWS = [*few_shot.ROWS, *detection.ROWS, *own_audio.ROWS]


def measure(index, side, folder):
    """Seconds and peak megabytes: of the GPU where the row used one, or else of the process."""
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    (folder / PEAK_OF_COMMAND).unlink(missing_ok=True)
    seconds = getattr(ROWS[index], side)(folder)
    host_kb = peak_kb("self")
    if (of_command := folder / PEAK_OF_COMMAND).exists():
        host_kb = int(of_command.read_text())
    return seconds, round((torch.cuda.max_memory_allocated() or host_kb * 1024) / 2**20)


def in_new_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main(words):
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    print("| Row | Ours, s | Baseline, s | Ratio | Peak MB, ours / baseline | Baseline |")
    print("|---|---|---|---|---|---|")
    results = []
    for index, row in enumerate(ROWS):
        if words and not any(word.lower() in row.name.lower() for word in words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            row.prepare(Path(folder))
            os.sync()  # or whichever side writes first would wait for these files too
            ours, ours_mb = in_new_process(index, "ours", Path(folder))
            baseline, baseline_mb = in_new_process(index, "baseline", Path(folder))
        cells = f"{ours:.3g} | {baseline:.3g} | {baseline / ours:.1f} | {ours_mb} / {baseline_mb}"
        print(f"| {row.name} | {cells} | {row.baseline_name} |", flush=True)
        results.append(
            {
                "name": row.name,
                "ours_s": ours,
                "baseline_s": baseline,
                "ours_peak_mb": ours_mb,
                "baseline_peak_mb": baseline_mb,
                "baseline": row.baseline_name,
            }
        )
        Path("bench.json").write_text(json.dumps(results, indent=2) + "\n")
