"""The commands for a user's own audio, from files to a table."""

from pathlib import Path

import soundfile
import torch

import sedmeta
from tests import generated, quick
from tests.benchmarks import peers
from tests.benchmarks.corpora import write_copies
from tests.benchmarks.detection import train_briefly
from tests.benchmarks.rows import Row, call, command, new_folder, script, seconds, title
from tests.reference import inference, synthesis

_PLAIN_MINUTES = 60  # the plain scripts hold a whole recording in memory
_PLAIN_VARIETY = {"pitch": 0, "rumble_share": 0, "distractor_share": 0}


def write_recording(minutes):
    """A minute of calls at 44.1 kHz, repeated, and a table of its first five."""
    calls = generated.write_calls("long.wav", count=59, rate=44_100)
    minute, rate = soundfile.read("long.wav", dtype="int16")
    with soundfile.SoundFile("long.wav", "w", rate, 1) as file:
        for _ in range(minutes):
            file.write(minute)
    Path("long.txt").write_text("".join(f"{onset}\t{end}\tcall\n" for onset, end in calls[:5]))


def detect(minutes, as_command):
    def ours():
        if as_command:
            return seconds(command, "detect", "run", "long.wav", "--out=found.tsv", "--overwrite")
        return seconds(lambda: sedmeta.detect("run", "long.wav", "found.tsv", overwrite=True))

    run = script if as_command else call
    return Row(
        f"{title('detect', as_command)}, {minutes} min at 44.1 kHz",
        ours,
        {"plain script": lambda: seconds(run, inference.detect, "long.wav")}
        if minutes <= _PLAIN_MINUTES
        else {},
        lambda: (write_recording(minutes), train_briefly()),
    )


def detect_one_file():
    return Row(
        "`detect`, one file of 10 s",
        lambda: seconds(command, "detect", "run", "short.wav", "--out=found.tsv", "--overwrite"),
        {"plain script": lambda: seconds(script, inference.detect, "short.wav")},
        lambda: (
            generated.write_sound(Path("short.wav"), seconds=10, rate=44_100),
            train_briefly(),
        ),
        headline=True,
    )


def synthesize(clips, as_command, in_full=False):
    """Unless `in_full`, it leaves out the variations that the plain script lacks."""
    options = {"clips": clips} | ({} if in_full else _PLAIN_VARIETY)
    written = clips + 2 * (clips // 10)  # with those for validation and test

    def prepare():
        for index in range(100):
            path = Path(f"events/{index % 10}/{index}.wav")
            generated.write_sound(path, index, 1 + index % 3, 44_100)

    def ours():
        if as_command:
            flags = (f"--{name}={value}" for name, value in options.items())
            command("synthesize", "events", "--out", new_folder(), *flags)
        else:
            sedmeta.synthesize("events", new_folder(), **options)

    def plain():
        (script if as_command else call)(synthesis.synthesize, "events", str(new_folder()), written)

    return Row(
        f"{title('synthesize', as_command)}, {clips} clips{', in full' * in_full}",
        lambda: seconds(ours),
        {} if in_full else {"plain script": lambda: seconds(plain)},
        prepare,
        {} if as_command else peers.scaper_soundscapes(written),
    )


def classify(clips, as_command):
    def prepare():
        write_copies("clips", clips, 5, 44_100)
        for kind in range(5):
            generated.write_sound(Path(f"support/{kind}/0.wav"), kind, seconds=5, rate=44_100)
        options = [*quick.FEW_SHOT, "--data.seconds=5", "--data.augment_support=none"]
        sedmeta.fit(
            "maml_gb/esc50", "run", [*options, "--data.root", generated.esc50(Path("data"))]
        )

    def ours():
        if as_command:
            return seconds(command, "classify", "run", "clips", "--support=support")
        return seconds(lambda: sedmeta.classify("run", "clips", "support", "l.csv", overwrite=True))

    run = script if as_command else call
    return Row(
        f"{title('classify', as_command)}, {clips} clip{'s' * (clips > 1)}",
        ours,
        {"plain script": lambda: seconds(run, inference.classify, "clips", "support")},
        prepare,
        headline=clips == 1,
    )


ROWS = [
    Row("`import torch` alone", lambda: seconds(script, torch.get_num_threads), headline=True),
    detect_one_file(),
    detect(3, as_command=False),
    detect(60, as_command=True),
    detect(600, as_command=True),
    classify(1, as_command=True),
    classify(100, as_command=False),
    classify(5000, as_command=True),
    synthesize(20, as_command=True),
    synthesize(200, as_command=False),
    synthesize(2000, as_command=True, in_full=True),
]
