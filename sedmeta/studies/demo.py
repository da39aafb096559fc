"""`sedmeta demo`: a whole run of each method on generated sounds."""

import logging
from pathlib import Path

import soundfile

from sedmeta._utils.files import require_new_folder
from sedmeta._utils.seeds import generator
from sedmeta.runs.training import fit
from sedmeta.synthesis.mixing import background_or_hiss, coloured_noise, with_peak
from sedmeta.synthesis.toy_sounds import RATE, toy_scene, write_class_folders
from sedmeta.tables.events import Annotation
from sedmeta.tables.writing import write_event_table, write_table

log = logging.getLogger(__name__)

_EVENT_CLASSES = ["low_tone", "mid_pulses", "high_warble", "shrill_hiss"]
_SCENES = {"strong": 60, "weak": 40, "unlabelled": 150, "validation": 40, "test": 60}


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
    return {
        "maml_gb": few_shot,
        "mmt": fit("mmt/demo", out / "mmt", {"data.root": out / "recordings", **cache}),
    }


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
