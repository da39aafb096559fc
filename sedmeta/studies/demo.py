"""`sedmeta demo`: a whole run of each method on generated sounds."""

import logging
from pathlib import Path

import soundfile

from sedmeta._utils.files import require_new_folder
from sedmeta._utils.seeds import generator
from sedmeta.runs.training import fit
from sedmeta.synthesis.mixing import background_or_hiss, coloured_noise, with_peak
from sedmeta.synthesis.toy_sounds import RATE, toy_scene, toy_sound, write_class_folders
from sedmeta.tables.events import Annotation
from sedmeta.tables.writing import write_event_table, write_table

log = logging.getLogger(__name__)

_EVENT_CLASSES = ["low_tone", "mid_pulses", "high_warble", "shrill_hiss"]
_SCENES = {"strong": 60, "weak": 40, "unlabelled": 150, "validation": 40, "test": 60}
_NEW_CLASSES = ["high_pulses", "high_tone", "mid_rise", "shrill_fall", "shrill_warble"]  # untrained
_LONG_SCENE = [  # onset, length and class
    (0.6, 1.0, "low_tone"),
    (2.4, 1.1, "high_warble"),
    (4.0, 1.0, "mid_pulses"),
    (5.5, 0.9, "shrill_hiss"),
    (7.0, 1.1, "low_tone"),
    (7.6, 0.8, "high_warble"),
]


def demo(out: str | Path) -> dict[str, dict[str, float]]:
    """Generate sounds in the new folder `out`, train on them, and return the test metrics."""
    out = Path(out).expanduser()
    require_new_folder(out)
    log.info("MAML-GB learns to tell five new kinds of sound apart from one example of each.")
    write_class_folders(out / "clips")
    cache = {"data.cache": out / "cache"}
    few_shot = fit("maml_gb/demo", out / "maml_gb", {"data.root": out / "clips", **cache})
    log.info(
        "Meta Mean Teacher learns when four kinds of sound occur, mostly from unlabelled clips."
    )
    write_recordings(out / "recordings", empty_share=0.25)
    write_sounds_to_try(out)
    return {
        "maml_gb": few_shot,
        "mmt": fit("mmt/demo", out / "mmt", {"data.root": out / "recordings", **cache}),
    }


def write_sounds_to_try(out: Path) -> None:
    """`scene.wav` for `detect`; and for `classify`, `mystery.wav` and `examples` of new classes."""
    rng = generator("sounds to try")

    def write(name: str, seconds: int, events: list[tuple[float, float, str]]) -> None:
        samples = 0.01 * rng.normal(size=seconds * RATE)
        for onset, length, label in events:
            sound = 0.25 * toy_sound(rng, label, length)
            samples[round(onset * RATE) :][: len(sound)] += sound
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(out / name, samples, RATE)

    write("scene.wav", 9, _LONG_SCENE)
    write("mystery.wav", 1, [(0.2, 0.6, "mid_rise")])
    for label in _NEW_CLASSES:
        write(f"examples/{label}/1.wav", 1, [(0.1, 0.8, label)])


def write_recordings(
    root: Path, sizes: dict[str, int] = _SCENES, seconds: float = 3.0, empty_share: float = 0.0
) -> None:
    """Generated scenes in the layout `recordings`, and `empty_share` as many without events."""
    for part, count in sizes.items():
        rng, events, tags = generator(part), [], []
        (root / part).mkdir(parents=True)
        for name in (f"{index}.wav" for index in range(count)):
            scene, heard = toy_scene(rng, _EVENT_CLASSES, seconds)
            soundfile.write(root / part / name, scene, RATE)
            events += [Annotation(name, *event) for event in heard]
            tags.append((name, ",".join(label for *_, label in heard)))
        for number in range(0 if part == "weak" else round(empty_share * count)):
            name, noise = f"empty_{number}.wav", coloured_noise(rng, round(seconds * RATE))
            scene = with_peak(background_or_hiss(rng, number, noise), rng.uniform(0.2, 0.9))
            soundfile.write(root / part / name, scene * rng.uniform(0.02, 0.2), RATE)
        if part == "weak":
            write_table(root / "weak.tsv", [("filename", "event_labels"), *tags])
        elif part != "unlabelled":
            files = dict.fromkeys(sorted(path.name for path in (root / part).iterdir()))
            write_event_table(root / f"{part}.tsv", events, files=files)
