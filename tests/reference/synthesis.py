"""Soundscapes as a short script would mix them: one file, and one thing, at a time."""

from pathlib import Path

import numpy as np
import soundfile
from scipy import signal


def synthesize(events, out, clips):
    """With rooms, a microphone and a change of speed, but no pitch shift, rumble or distractors."""
    rng, paths = np.random.default_rng(0), sorted(Path(events).rglob("*.wav"))
    Path(out).mkdir()
    for index in range(clips):
        scene = np.zeros(160_000)
        for path in rng.choice(paths, rng.integers(1, 5)):
            sound, rate = soundfile.read(path)
            sound = signal.resample_poly(sound, 200 * rng.integers(67, 97), rate)
            start = rng.integers(100_000)
            scene[start : start + len(sound)] += sound / sound.std() * 10 ** rng.uniform(0.3, 1.25)
        if rng.random() < 0.6:
            room = rng.normal(size=8000) * np.geomspace(1, 1e-3, 8000)
            scene += signal.fftconvolve(scene, room / np.linalg.norm(room))[:160_000]
        noise = signal.lfilter([1], [1, -0.9], rng.normal(size=160_000))
        band = rng.uniform(40, 400), rng.uniform(3000, 7000)
        microphone = signal.butter(2, band, "bandpass", fs=16_000, output="sos")
        scene = signal.sosfilt(microphone, scene + noise / noise.std())
        soundfile.write(Path(out, f"{index}.wav"), scene / np.abs(scene).max(), 16_000)
