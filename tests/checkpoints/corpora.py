"""The stored run folders' corpora. They are made of whole numbers, so their bytes never change."""

import itertools
import wave

import numpy as np

RATE = 16_000


def _write(path, seed, period, start, stop):
    time = np.arange(RATE // 2, dtype=np.int64)
    noise = (time * time * (2 * seed + 7919) + time * 104_729) % 2003 - 1001
    sound = (time // period % 2 * 2 - 1) * 3000 * ((start <= time) & (time < stop))
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((noise + sound).astype("<i2").tobytes())


def write_clips(root):
    for kind, take in itertools.product(range(12), range(3)):
        _write(root / f"kind{kind}/{take}.wav", 3 * kind + take, 3 + kind + take, 0, RATE)
    return root


def write_recordings(root):
    for number, part in enumerate(("strong", "validation", "test", "unlabelled")):
        rows = ["filename\tonset\toffset\tevent_label"]
        for take in range(4):
            _write(
                root / part / f"{part}{take}.wav", 4 * number + take, 4 + 9 * (take % 2), 1600, 6400
            )
            rows.append(f"{part}{take}.wav\t0.1\t0.4\t{['high', 'low'][take % 2]}")
        if part != "unlabelled":
            (root / f"{part}.tsv").write_text("\n".join(rows) + "\n")
    return root
