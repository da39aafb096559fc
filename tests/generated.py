"""Small corpora in the real layouts."""

import numpy as np
import soundfile

from sedmeta.audio.toy_sounds import CLASSES, RATE, toy_sound, write_class_folders
from sedmeta.corpora.esc50 import TEST_CLASSES, VALIDATION_CLASSES


def write_sound(path, kind=0, seconds=0.5, rate=RATE, channels=1, seed=0):
    rng = np.random.default_rng([seed, kind])
    sound = 0.3 * toy_sound(rng, CLASSES[kind % len(CLASSES)], seconds * rate / RATE)
    sound += 0.01 * rng.normal(size=len(sound))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.tile(sound[:, None], channels), rate)
    return path


def class_folders(root):
    write_class_folders(root, clips_per_class=4)
    return root


def esc50(root, clips_per_class=3, seconds=0.5, rate=RATE, training_classes=7):
    names = [*VALIDATION_CLASSES, *TEST_CLASSES, *(f"class_{n}" for n in range(training_classes))]
    rows = ["filename,fold,target,category,esc10,src_file,take"]
    for target, name in enumerate(names):
        for index in range(clips_per_class):
            source, take = 1000 * target + index // 2, "AB"[index % 2]
            file = f"1-{source}-{take}-{target}.wav"
            write_sound(root / "audio" / file, target, seconds, rate, seed=index)
            rows.append(f"{file},1,{target},{name},False,{source},{take}")
    (root / "meta").mkdir()
    (root / "meta" / "esc50.csv").write_text("\n".join(rows) + "\n")
    return root
