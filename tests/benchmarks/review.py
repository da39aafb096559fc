"""Making a review page, and opening it."""

from pathlib import Path

import numpy as np
import soundfile

import sedmeta
from tests import browser, generated
from tests.benchmarks.rows import Row, call, command, script, seconds, title
from tests.reference.review import write_page

_EVENTS, _MINUTES = 500, 30


def write_detections(length, events=_EVENTS):
    generated.write_calls("long.wav", count=59, rate=44_100)
    minute, rate = soundfile.read("long.wav", dtype="int16")
    soundfile.write("long.wav", np.tile(minute, _MINUTES), rate)
    onsets = np.linspace(0, 58 * _MINUTES - length, events)
    rows = (f"long.wav,{t},{t + length},call,{n % 100 / 100}\n" for n, t in enumerate(onsets))
    Path("found.csv").write_text(f"filename,onset,offset,label,confidence\n{''.join(rows)}")


def making(length, events=_EVENTS, as_command=True):
    def ours():
        if as_command:
            return seconds(command, "review", "found.csv", "long.wav", "--overwrite")
        return seconds(lambda: sedmeta.review("found.csv", "long.wav", overwrite=True))

    run = script if as_command else call
    plain = {"plain script": lambda: seconds(run, write_page, "found.csv", "plain.html")}
    return Row(
        f"{title('review', as_command)}, {events} events of {length} s",
        ours,
        plain if length < 1 else {},
        lambda: write_detections(length, events),
    )


def opening(length):
    def ours():
        with browser.new_tab() as tab:
            return seconds(browser.open_review, tab, Path("review.html"))

    return Row(
        f"Opening a review in Chromium, {_EVENTS} events of {length} s",
        ours,
        prepare=lambda: (write_detections(length), sedmeta.review("found.csv", "long.wav")),
    )


ROWS = [
    making(0.3, 20, as_command=False),
    making(0.3),
    making(3),
    making(60),
    *[opening(3)] * bool(browser.CHROMIUM),
]
