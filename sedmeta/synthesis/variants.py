"""Other takes of an isolated sound: a part of it, at another pitch and speed."""

import numpy as np
import soxr

from sedmeta.synthesis.acoustics import log_uniform
from sedmeta.synthesis.mixing import Sound, isolate, level

_HOP_SECONDS, _LONGEST_HOP = 0.016, 512
_FEWEST_HOPS = 8  # in a sound that can be stretched


def vary(
    rng: np.random.Generator, sound: Sound, rate: int, longest: int, semitones: float, speed: float
) -> Sound:
    """Up to `semitones` higher or lower, and up to `speed` times as fast or slow.

    Its spans are measured anew, so they are exact whatever the change did.
    """
    first, last = np.sort(rng.integers(len(sound.spans), size=2))
    is_part = rng.random() < 0.5
    samples = sound.samples[sound.spans[first][0] : sound.spans[last][1]]
    samples = samples if is_part else sound.samples
    length = round(len(samples) * log_uniform(rng, 1 / speed, speed))
    if semitones:
        samples = _resampled(samples, 2 ** (rng.uniform(-semitones, semitones) / 12))
    return isolate(stretch(samples, length, rate), rate, longest) or sound


def _resampled(samples: np.ndarray, factor: float) -> np.ndarray:
    """Higher and shorter by `factor`, or else lower, if that would take it out of the band."""
    for own in (factor, min(factor, 1 / factor)):
        changed = soxr.resample(samples, own, 1, "MQ")
        if len(changed) and level(changed) > 0.7 * level(samples):
            return changed
    return samples


def stretch(samples: np.ndarray, length: int, rate: int) -> np.ndarray:
    """`(length,)` at the same pitch, by WSOLA (Verhelst and Roelands, 1993).

    A sound of a few frames is left as it is.
    """
    hop = min(round(_HOP_SECONDS * rate), _LONGEST_HOP)
    if length == len(samples) or min(length, len(samples)) < _FEWEST_HOPS * hop:
        return samples
    padded = np.pad(samples, (hop, 4 * hop))
    nominal = np.arange(-(-length // hop)) * hop * (len(samples) - hop) // (length - hop)
    starts = [hop]
    for earliest in (nominal[1:] + hop // 2).tolist():
        sequel = padded[starts[-1] + hop : starts[-1] + 2 * hop]
        likeness = np.correlate(padded[earliest : earliest + 2 * hop], sequel)
        starts.append(earliest + int(likeness.argmax()))
    frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop)[starts]
    rise, stretched = np.linspace(0, 1, hop, dtype=np.float32), frames[:, :hop]
    stretched[1:] = stretched[1:] * rise + frames[:-1, hop:] * rise[::-1]
    return stretched.ravel()[:length]
