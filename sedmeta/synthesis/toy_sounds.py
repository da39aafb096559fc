"""Generated sounds in distinct classes, for the demo and for tests."""

from pathlib import Path

import numpy as np
import soundfile

RATE = 16_000
PITCHES = {"low": 250, "mid": 600, "high": 1400, "shrill": 3200}
SHAPES = ("tone", "rise", "fall", "warble", "pulses", "hiss")
CLASSES = [f"{pitch}_{shape}" for shape in SHAPES for pitch in PITCHES]


def toy_sound(rng: np.random.Generator, label: str, seconds: float) -> np.ndarray:
    """One sound of a class in `CLASSES`, with a peak near 1."""
    pitch, shape = label.split("_")
    time = np.arange(round(seconds * RATE)) / RATE
    glide = {
        "rise": time / seconds - 0.5,
        "fall": 0.5 - time / seconds,
        "warble": 0.25 * np.sin(2 * np.pi * rng.uniform(5, 7) * time),
        "hiss": 0.8 * rng.normal(size=len(time)),
    }.get(shape, np.zeros_like(time))
    frequency = PITCHES[pitch] * 2 ** (glide + rng.uniform(-0.12, 0.12))
    phase = 2 * np.pi * np.cumsum(frequency) / RATE
    sound = np.sin(phase) + rng.uniform(0, 0.3) * np.sin(2 * phase)
    if shape == "pulses":
        sound *= np.sin(2 * np.pi * rng.uniform(7, 9) * time) > 0
    return sound * np.minimum(1, np.minimum(time, seconds - time) / 0.01)


def write_class_folders(root: Path, clips_per_class: int = 12, seed: int = 0) -> None:
    """A folder per class, of one sound over noise in each second-long clip."""
    rng = np.random.default_rng(seed)
    for label in CLASSES:
        (root / label).mkdir(parents=True, exist_ok=True)
        for index in range(clips_per_class):
            clip = rng.normal(size=RATE) * rng.uniform(0.005, 0.03)
            sound = toy_sound(rng, label, rng.uniform(0.5, 0.9)) * rng.uniform(0.1, 0.5)
            start = rng.integers(RATE - len(sound))
            clip[start : start + len(sound)] += sound
            soundfile.write(root / label / f"{index}.wav", clip, RATE)


def toy_scene(
    rng: np.random.Generator, classes: list[str], seconds: float
) -> tuple[np.ndarray, list[tuple[float, float, str]]]:
    """One or two sounds of different classes over noise, and their onsets, offsets and labels."""
    scene, events = rng.normal(size=round(seconds * RATE)) * rng.uniform(0.005, 0.03), []
    for label in rng.choice(classes, rng.integers(1, 3), replace=False).tolist():
        sound = toy_sound(rng, label, rng.uniform(0.15, 0.4) * seconds) * rng.uniform(0.1, 0.4)
        start = int(rng.integers(len(scene) - len(sound)))
        scene[start : start + len(sound)] += sound
        events.append((start / RATE, (start + len(sound)) / RATE, label))
    return scene, events
