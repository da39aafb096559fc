"""Write few-shot detection tasks from ESC-50: quiet events over recorded backgrounds.

Each recording holds the sounds of one source clip, varied in speed, among sounds of other classes.
The layout is that of DCASE Task 5. Event times come from an energy rule.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sedmeta.audio import read_audio
from sedmeta.corpora.clips import esc50
from sedmeta.synthesis.activity import active_spans
from sedmeta.tables.writing import write_table

RATE, SECONDS, EVENTS = 16_000, 150, 30
TARGETS = [
    "dog",
    "crow",
    "frog",
    "hen",
    "cat",
    "rooster",
    "coughing",
    "door_wood_knock",
    "sheep",
    "water_drops",
]
BACKGROUNDS = ["rain", "wind", "sea_waves", "crackling_fire", "crickets", "train", "airplane"]
DECIBELS = (-6, 6)  # an event's level over the background's


def level(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(samples**2))) + 1e-9


def sounds(rng: np.random.Generator, paths: list[Path]) -> list[np.ndarray]:
    """Those of one clip, where it has any of a call's length."""
    for index in rng.permutation(len(paths)):
        clip = read_audio(paths[index], RATE)
        found = [
            clip[a:b] for a, b in active_spans(clip, RATE, gap=0.08) if 0.1 < (b - a) / RATE < 1.5
        ]
        if found:
            return found
    raise SystemExit(f"No short sounds in {paths[0].parent}.")


def recording(
    rng: np.random.Generator, clips: dict[str, list[Path]], target: str
) -> tuple[np.ndarray, list]:
    scenery = clips[rng.choice(BACKGROUNDS)]
    pieces = (
        read_audio(scenery[index], RATE) for index in rng.integers(len(scenery), size=SECONDS // 5)
    )
    mix = np.concatenate([piece / level(piece) for piece in pieces])
    calls, events = sounds(rng, clips[target]), []
    slot = len(mix) // (2 * EVENTS)
    for index, is_target in enumerate(rng.permutation(2 * EVENTS) < EVENTS):
        own = (
            calls
            if is_target
            else sounds(rng, clips[rng.choice([t for t in TARGETS if t != target])])
        )
        sound = soxr.resample(own[rng.integers(len(own))], RATE * rng.uniform(0.96, 1.04), RATE)
        start = index * slot + rng.integers(slot - len(sound))
        mix[start : start + len(sound)] += (
            sound / level(sound) * 10 ** (rng.uniform(*DECIBELS) / 20)
        )
        events += [(round(start / RATE, 3), round((start + len(sound)) / RATE, 3))] * int(is_target)
    return mix / np.abs(mix).max(), events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("esc50", type=Path, help="the folder with audio/ and meta/")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    clips = {
        label: [clip.path for clip in own]
        for label, own in esc50.read(args.esc50).by_class().items()
    }
    folder = args.out / "Validation_Set" / "quiet"
    folder.mkdir(parents=True)
    for number, target in enumerate(TARGETS):
        mix, events = recording(np.random.default_rng([args.seed, number]), clips, target)
        soundfile.write(folder / f"{target}.wav", mix, RATE)
        rows = [(f"{target}.wav", onset, offset, "POS") for onset, offset in events]
        write_table(
            folder / f"{target}.csv", [("Audiofilename", "Starttime", "Endtime", "Q"), *rows]
        )


if __name__ == "__main__":
    main()
