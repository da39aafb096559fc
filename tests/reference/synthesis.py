"""Soundscapes as a short script would mix them: one file, and one thing, at a time."""

from pathlib import Path

import numpy as np
import soundfile
from scipy import signal


def synthesize(events, out, clips):
    rng, paths = np.random.default_rng(0), sorted(Path(events).rglob("*.wav"))
    Path(out).mkdir()
    for index in range(clips):
        scene = signal.lfilter([1], [1, -0.9], rng.normal(size=160_000))
        for path in rng.choice(paths, rng.integers(1, 5)):
            sound, rate = soundfile.read(path)
            sound, start = signal.resample_poly(sound, 16_000, rate), rng.integers(100_000)
            scene[start : start + len(sound)] += (
                sound / sound.std() * scene.std() * 10 ** rng.uniform(0.3, 1.25)
            )
        soundfile.write(Path(out, f"{index}.wav"), scene / np.abs(scene).max(), 16_000)
