"""Write a stand-in for DESED, in its layout, from the clips of ESC-50.

The "synthetic" domain is dry events over noise. The "real" domain adds reverberation, a
band-limited microphone, recorded backgrounds and sounds of other classes. Validation and test
use ESC-50 folds that training never hears. Event times come from an energy rule.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from sedmeta.audio import read_audio
from sedmeta.corpora.clips import esc50
from sedmeta.synthesis.activity import active_spans
from sedmeta.tables.delimited import read_table
from sedmeta.tables.writing import write_table

RATE, LENGTH, FRAME = 16_000, 160_000, 160
TARGETS = [
    "brushing_teeth", "cat", "clock_alarm", "coughing", "crying_baby",
    "dog", "door_wood_knock", "pouring_water", "vacuum_cleaner", "washing_machine",
]  # fmt: skip
BACKGROUNDS = ["rain", "wind", "sea_waves", "crackling_fire", "crickets", "train", "airplane"]
DISTRACTORS = ["keyboard_typing", "footsteps", "chirping_birds", "mouse_click", "car_horn", "hen"]

# audio folder, table, kind of label, domain, ESC-50 folds, clips
PARTS = [
    ("train/synthetic21_train/soundscapes", "train/synthetic21_train/soundscapes",
     "strong", "synthetic", "12", 2000),
    ("validation/synthetic21_validation/soundscapes",
     "validation/synthetic21_validation/soundscapes", "strong", "synthetic", "3", 200),
    ("train/weak", "train/weak", "weak", "real", "123", 400),
    ("train/unlabel_in_domain", "train/unlabel_in_domain", "none", "real", "123", 2400),
    ("validation/validation", "validation/validation", "strong", "real", "4", 400),
    ("eval/public", "eval/public", "strong", "real", "5", 400),
]  # fmt: skip

Event = tuple[float, float, str]


@cache
def catalogue(root: Path) -> dict[tuple[str, str], list[str]]:
    table = read_table(root / esc50.TABLE, {"filename": (), "category": (), "fold": ()})
    files = defaultdict(list)
    for name, label, fold in zip(table["filename"], table["category"], table["fold"], strict=True):
        files[label, fold].append(name)
    return files


@cache
def read(path: Path) -> np.ndarray:
    audio = read_audio(path, RATE).astype(float)
    return audio - audio.mean()


def draw(root: Path, rng: np.random.Generator, label: str, folds: str) -> np.ndarray:
    names = [name for fold in folds for name in catalogue(root)[label, fold]]
    return read(root / "audio" / rng.choice(names))


def rms(audio: np.ndarray) -> float:
    return float(np.sqrt(np.mean(audio**2))) + 1e-9


def merge(spans: list[tuple[int, int]], gap: int) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, stop in sorted(spans):
        if merged and start - merged[-1][1] < gap:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    return merged


def place(rng: np.random.Generator, mix: np.ndarray, source: np.ndarray) -> tuple[int, int]:
    """Add one event of `source`, at least 250 ms long, to `mix`; return where it lies."""
    spans = active_spans(source, RATE)
    first, last = spans[rng.integers(len(spans))]
    event = source[first : max(last, first + RATE // 4)]
    event = event * signal.windows.tukey(len(event), 2 * FRAME / len(event))
    start = int(rng.integers(LENGTH - len(event)))
    mix[start : start + len(event)] += event / rms(event) * 10 ** (rng.uniform(6, 25) / 20)
    return start, start + len(event)


def soundscape(
    root: Path, rng: np.random.Generator, domain: str, folds: str, absent: Sequence[str] = ()
) -> tuple[np.ndarray, list[Event]]:
    mix, events = np.zeros(LENGTH), []
    labels = rng.choice(TARGETS, rng.choice(4, p=[0.02, 0.48, 0.35, 0.15]), replace=False)
    for label in (label for label in labels if label not in absent):
        source = draw(root, rng, label, folds)
        spans = [place(rng, mix, source) for _ in range(rng.integers(1, 3))]
        events += [(a / RATE, b / RATE, label) for a, b in merge(spans, gap=RATE * 15 // 100)]
    if domain == "synthetic":
        background = signal.lfilter([1], [1, -rng.uniform(0.5, 0.99)], rng.normal(size=LENGTH))
    else:
        if rng.random() < 0.5:
            place(rng, mix, draw(root, rng, rng.choice(DISTRACTORS), folds))
        taps = int(rng.uniform(0.1, 0.5) * RATE)
        room = rng.normal(size=taps) * np.exp(-6.9 * np.arange(taps) / taps)
        mix += 0.5 * signal.fftconvolve(mix, room / np.linalg.norm(room))[:LENGTH]
        background = np.resize(draw(root, rng, rng.choice(BACKGROUNDS), folds), LENGTH)
    mix += background / rms(background)
    if domain == "real":
        band = [rng.uniform(50, 300), rng.uniform(3500, 7500)]
        mix = signal.sosfilt(signal.butter(2, band, "bandpass", fs=RATE, output="sos"), mix)
    return mix / np.abs(mix).max() * rng.uniform(0.2, 0.9), sorted(events)


def write_clip(
    root: Path, folder: Path, seed: int, absent: Sequence[str], part: int, index: int
) -> tuple[str, list[Event]]:
    *_, kind, domain, folds, _ = PARTS[part]
    rng = np.random.default_rng([seed, part, index])
    audio, events = soundscape(root, rng, domain, folds, absent if kind == "none" else ())
    name = f"{index}.wav" if domain == "synthetic" else f"Y{part}{index:05d}_30.000_40.000.wav"
    if events or kind != "weak":
        soundfile.write(folder / name, audio, RATE, subtype="PCM_16")
    return name, events


def write_labels(tsv: Path, kind: str, domain: str, clips: list[tuple[str, list[Event]]]) -> None:
    if kind == "none":
        write_table(tsv, [["filename"], *([name] for name, _ in clips)])
    elif kind == "weak":
        tags = [
            [name, ",".join(sorted({e[2] for e in events}))] for name, events in clips if events
        ]
        write_table(tsv, [["filename", "event_labels"], *tags])
    else:
        rows = []
        for name, events in clips:
            timed = [[name, f"{a:.3f}", f"{b:.3f}", label] for a, b, label in events]
            rows += timed or [[name, "", "", ""]]
        write_table(tsv, [["filename", "onset", "offset", "event_label"], *rows])
        stem = "durations" if domain == "synthetic" else f"{tsv.stem}_durations"
        write_table(
            tsv.with_stem(stem), [["filename", "duration"], *([name, "10.0"] for name, _ in clips)]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("esc50", type=Path, help="the folder with audio/ and meta/")
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the usual 5,800 clips")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--absent", nargs="+", choices=[*TARGETS, "all"], default=[], metavar="CLASS",
        help="classes that the unlabelled clips do not hold, or all",
    )  # fmt: skip
    args = parser.parse_args()
    absent = TARGETS if "all" in args.absent else args.absent
    if args.out.exists() and any(args.out.iterdir()):
        parser.error(f"{args.out} is not empty")
    with ProcessPoolExecutor() as pool:
        for part, (folder, table, kind, domain, _, count) in enumerate(PARTS):
            audio_dir = args.out / "audio" / folder
            audio_dir.mkdir(parents=True, exist_ok=True)
            indices = range(max(1, round(count * args.scale)))
            write = partial(write_clip, args.esc50, audio_dir, args.seed, absent, part)
            clips = list(pool.map(write, indices))
            write_labels(args.out / "metadata" / f"{table}.tsv", kind, domain, clips)
            print(f"wrote audio/{folder}")


if __name__ == "__main__":
    main()
