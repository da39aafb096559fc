"""The commands for a user's own audio, from files to a table."""

import numpy as np
import soundfile
import torch

import sedmeta
from sedmeta.audio import find_audio
from sedmeta.backbones import CRNN
from tests import generated, quick
from tests.benchmarks.detection import plain_detector
from tests.benchmarks.few_shot import plain_network
from tests.benchmarks.rows import DEVICE, Row, command_seconds, seconds
from tests.reference import features, maml, own_audio, template_matching


def write_recording(folder, minutes):
    """A minute of calls at 44.1 kHz, repeated, and a table of its first five."""
    calls = generated.write_calls(folder / "long.wav", count=59, rate=44_100)
    minute, rate = soundfile.read(folder / "long.wav", dtype="int16")
    with soundfile.SoundFile(folder / "long.wav", "w", rate, 1) as file:
        for _ in range(minutes):
            file.write(minute)
    (folder / "long.txt").write_text(
        "".join(f"{onset}\t{offset}\tcall\n" for onset, offset in calls[:5])
    )


def detect(minutes, as_command):
    def prepare(folder):
        write_recording(folder, minutes)
        options = [
            *quick.DETECTION,
            "--data.seconds=10",
            "--trainer.max_steps=1",
            "--data.cache",
            folder / "cache",
        ]
        sedmeta.fit(
            "dcase2021/crnn",
            folder / "run",
            [*options, "--data.root", generated.desed(folder / "data")],
        )

    def ours(folder):
        if as_command:
            return command_seconds(folder, "detect", "run", "long.wav", "--out=found.tsv")
        call = sedmeta.detect
        return seconds(lambda: call(folder / "run", folder / "long.wav", folder / "found.tsv"))

    def baseline(folder):
        return seconds(lambda: own_audio.detect(plain_detector(CRNN).eval(), folder / "long.wav"))

    return Row(
        f"{'`detect`' if as_command else 'detect()'}, {minutes} min at 44.1 kHz",
        "plain script",
        ours,
        baseline,
        prepare,
    )


def find(minutes, as_command):
    def ours(folder):
        if as_command:
            return command_seconds(
                folder, "find", "long.wav", "--examples=long.txt", "--out=found.txt"
            )
        call = sedmeta.find
        return seconds(lambda: call(folder / "long.wav", folder / "long.txt", folder / "found.txt"))

    def baseline(folder):
        examples = np.loadtxt(folder / "long.txt", usecols=(0, 1))
        return seconds(lambda: template_matching.match(folder / "long.wav", examples))

    name = f"{'`find`' if as_command else 'find()'}, {minutes} min at 44.1 kHz"
    return Row(
        name,
        "plain template matching",
        ours,
        baseline,
        lambda folder: write_recording(folder, minutes),
    )


def synthesize(clips, as_command):
    def prepare(folder):
        for index in range(100):
            generated.write_sound(
                folder / f"events/{index % 10}/{index}.wav", index, 1 + index % 3, 44_100
            )

    def ours(folder):
        if as_command:
            return command_seconds(folder, "synthesize", "events", "--out=ours", f"--clips={clips}")
        call = sedmeta.synthesize
        return seconds(lambda: call(folder / "events", folder / "ours", clips=clips))

    def baseline(folder):
        paths = find_audio(folder / "events")
        return seconds(lambda: own_audio.synthesize(paths, folder, clips + 2 * (clips // 10)))

    return Row(
        f"{'`synthesize`' if as_command else 'synthesize()'}, {clips} clips",
        "plain script",
        ours,
        baseline,
        prepare,
    )


def classify(clips):
    def prepare(folder):
        for index in range(5 + clips):
            place = f"support/{index}/0.wav" if index < 5 else f"clips/{index}.wav"
            generated.write_sound(folder / place, index, seconds=5, rate=44_100)
        options = [
            *quick.FEW_SHOT,
            "--data.seconds=5",
            "--data.augment_support=none",
            "--data.cache",
            folder / "cache",
        ]
        sedmeta.fit(
            "maml_gb/esc50",
            folder / "run",
            [*options, "--data.root", generated.esc50(folder / "data")],
        )

    def ours(folder):
        call = sedmeta.classify
        return seconds(
            lambda: call(
                folder / "run", folder / "clips", folder / "support", folder / "labels.csv"
            )
        )

    def plain(folder):
        model = plain_network(5)
        support, queries = (
            features.of_files(find_audio(folder / part), 44_100).to(DEVICE)
            for part in ("support", "clips")
        )
        weights = maml.adapt(model, support, torch.arange(5, device=DEVICE), 8, 0.4, 0.1)
        maml.logits_with_support_statistics(model, weights, support, queries)

    return Row(
        f"classify(), {clips} clips",
        "plain script",
        ours,
        lambda folder: seconds(lambda: plain(folder)),
        prepare,
    )


ROWS = [
    detect(60, as_command=True),
    detect(3, as_command=False),
    find(60, as_command=True),
    find(3, as_command=False),
    synthesize(2000, as_command=True),
    synthesize(200, as_command=False),
    classify(500),
]
