import io
import sys

import pytest
import soundfile
import tqdm.std

from sedmeta._utils.progress import progress
from sedmeta.audio.decoding import stream_audio
from sedmeta.cli.printing import print_results, print_table
from tests.models.test_loading import STORED

METRICS = {"acc": 0.75, "acc_ci95": 0.01, "psds1": 0.3, "psds1_low": 0.2, "psds1_high": 0.41}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(tqdm.std, "time", lambda: now[0])
    return now


def test_a_terminal_gets_each_metric_with_its_interval(monkeypatch):
    monkeypatch.setattr(sys, "stdout", Terminal())
    print_results({"mine": METRICS | {"psds1_difference": -0.05}})
    assert sys.stdout.getvalue().splitlines()[1:] == [
        "mine               value  95% interval",
        "acc                0.750  0.740 to 0.760  accuracy",
        "psds1              0.300  0.200 to 0.410  PSDS, strict on timing",
        "psds1_difference  -0.050",
    ]


def test_names_stay_text_and_columns_straight(capsys):
    print_table([("鳥", 1), ("a\x1b[2J", None), ("e\u0301", 10)])
    assert capsys.readouterr().out == "鳥         1\na\\x1b[2J   -\ne\u0301         10\n"


def test_classify_prints_columns_on_a_terminal(sedmeta, class_folders, monkeypatch):
    clip = min(class_folders.glob("*/*.wav"))
    command = "classify", STORED / "format1_simpleshot.ckpt", clip, "--support", class_folders
    name, label, confidence = sedmeta(*command).out.splitlines()[1].split(",")
    monkeypatch.setattr(sys, "stdout", Terminal())
    sedmeta(*command)
    assert sys.stdout.getvalue().split()[3:] == [name, label, f"{float(confidence):.3f}"]


@pytest.mark.parametrize(("seconds", "lines"), [(29, 0), (100, 4), (10_000, 34)])
def test_a_log_gets_whole_lines_ever_more_rarely(capsys, clock, seconds, lines):
    for _ in progress("Training", "step", range(seconds)):
        clock[0] += 1
    log = capsys.readouterr().err
    assert log.count("\n") == lines and "\r" not in log
    if seconds == 100:
        assert log.splitlines()[::3] == [
            "Training: step 30 of 100 after 00:30, 01:10 to go",
            "Training: step 100 of 100 after 01:40, 00:00 to go",
        ]


def test_a_long_recording_has_a_bar_on_a_terminal(monkeypatch, clock, tmp_path):
    soundfile.write(tmp_path / "long.wav", [0.0] * 1_500_000, 1000)
    monkeypatch.setattr(sys, "stderr", Terminal())
    for _ in stream_audio(tmp_path / "long.wav", 1000, shown=True):
        clock[0] += 2
    assert "\rRecording:  70%|" in sys.stderr.getvalue() and "1048/1500" in sys.stderr.getvalue()
