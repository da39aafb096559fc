"""Plain template matching: each example's log spectrogram, correlated along the recording.

python -m tests.reference.template_matching VALIDATION_SET OUT
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from sedmeta.tables.events import Annotation, read_event_table
from sedmeta.tables.writing import write_event_table


def match(path, examples):
    """Over each bin's median. The threshold is from how well the examples match each other."""
    samples, rate = soundfile.read(path, dtype="float32")
    levels = np.log(signal.spectrogram(samples, rate, "hann", 512, 256, detrend=False)[2] + 1e-12)
    levels = (levels - np.median(levels[:, ::8], axis=1, keepdims=True)).clip(0)
    hop = 256 / rate
    spans = [(int(onset / hop), int(offset / hop) + 1) for onset, offset in examples]
    sums, squares = levels.sum(0, dtype=float), np.square(levels).sum(0, dtype=float)
    scores = []
    for start, stop in spans:
        template, box = levels[:, start:stop] - levels[:, start:stop].mean(), np.ones(stop - start)
        products = signal.oaconvolve(levels, template[:, ::-1], "same", axes=1).sum(0)
        spread = (
            np.convolve(squares, box, "same") - np.convolve(sums, box, "same") ** 2 / template.size
        )
        scores.append(products / np.sqrt(spread.clip(1e-6)) / np.linalg.norm(template))
    scores = np.array(scores)
    held_out = [
        np.delete(scores, n, 0)[:, start:stop].max() for n, (start, stop) in enumerate(spans)
    ]
    length = np.median([offset - onset for onset, offset in examples])
    peaks, _ = signal.find_peaks(
        scores.max(0), 0.9 * np.mean(held_out), distance=max(1, length / hop)
    )
    centres = (peaks + 1) * hop
    return [(time - length / 2, time + length / 2) for time in centres if time > examples[-1][1]]


if __name__ == "__main__":
    for table in Path(sys.argv[1]).rglob("*.csv"):
        marks = [event for event in read_event_table(table).events if event.status == "POS"][:5]
        found = match(table.with_name(marks[0].file), [mark[1:3] for mark in marks])
        write_event_table(
            Path(sys.argv[2], table.name),
            [Annotation(marks[0].file, *span) for span in found],
            "task5",
        )
