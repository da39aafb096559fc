"""Checking a corpus as a short script would: decode each file, one after another."""

from pathlib import Path

import numpy as np
import soundfile


def listen(folder):
    """The files that are silent or not finite."""
    sounds = ((path, soundfile.read(path)[0]) for path in sorted(Path(folder).rglob("*.wav")))
    return [path for path, sound in sounds if not (sound.any() and np.isfinite(sound).all())]
