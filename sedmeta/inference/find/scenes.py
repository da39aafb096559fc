"""Training scenes: the examples, varied and pasted over the recording's other sounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter, uniform_filter1d
from scipy.special import expit

from sedmeta.inference.find.candidates import strength
from sedmeta.inference.find.clutter import Clutter, stretched
from sedmeta.inference.find.likeness import levels

SCENES, SCENE_FRAMES = 700, 96
_DEEP = 8  # frames from an edge
_REAL = 0.25  # of the scenes are cut from the recording as it is
_CLUTTERED, _ROUGH = 0.4, 0.5
_DECOYS = 0.15  # of the pasted sounds are moved far in pitch, and are not to be found
_REJECTED = 0.2  # are sounds that the user rejected, if there are any
_MARKED = 0.5  # of the rest are the user's examples, and not those found since
_ECHOES, _RIPPLE = 0.3, 0.3
_STRETCH, _SHIFT, _TILT = 0.25, 1 / 22, 1.0  # deviations: log length, share of the bands, log power
_FAINTEST, _QUIETER, _LOUDER = 12, 15, 10  # dB
_PER_DB = np.log(10) / 10


class Sound(NamedTuple):
    """An event's contrast `(frames, bands)` less the background's, and its span in frames."""

    excess: np.ndarray
    start: float
    stop: float
    log_strength: float

    @classmethod
    def cut(cls, contrast: np.ndarray, start: float, stop: float) -> Self:
        """With the noise around it faded out."""
        first = max(0, int(start) - 1)
        own = contrast[first : int(np.ceil(stop)) + 2]
        kept = 1 - np.maximum(uniform_filter(own, 3) / 1.3, 1) ** -2
        excess = np.pad((own - 1).clip(0) * kept, ((1, 1), (0, 0)))
        return cls(excess, start - first + 1, stop - first + 1, float(np.log(strength(excess))))


@dataclass
class Labelled:
    """Contrast `(frames, bands)`, targets `(frames, 2)`, and the frames where those are known."""

    contrast: np.ndarray
    targets: np.ndarray
    known: np.ndarray

    def mark(self, start: float, stop: float) -> None:
        """Add an event to the targets."""
        frames = np.arange(int(start), min(len(self.targets), int(np.ceil(stop))))
        share = np.minimum(frames + 1, stop) - np.maximum(frames, start)
        # The middle of a long event is out of sight of its edges, so all of it is its centre.
        depth = np.minimum(frames + 0.5 - start, stop - frames - 0.5)
        centre = np.sin(np.pi / 2 * (depth / min((stop - start) / 2, _DEEP)).clip(0, 1)) ** 3
        self.targets[frames] = (self.targets[frames] + np.c_[share, centre]).clip(0, 1)
        self.known[frames] = True


class Lesson(NamedTuple):
    """What is known so far of the material."""

    material: Labelled
    background: np.ndarray  # frames without the event; some are listed more than once
    places: np.ndarray  # spans `(count, 2)` around which real scenes are cut
    marked: Sequence[Sound]
    found: Sequence[Sound]
    rejected: Sequence[Sound]


class Scenes(Labelled):
    """Many short scenes end to end. `invented` are the frames with made-up sounds to ignore."""

    def __init__(self, lesson: Lesson, clutter: Clutter) -> None:
        frames = SCENES * SCENE_FRAMES
        super().__init__(
            np.empty((frames, clutter.bands), np.float32),
            np.zeros((frames, 2), np.float32),
            np.ones(frames, bool),
        )
        self.lesson, self.clutter, self.rng = lesson, clutter, clutter.rng
        self.invented, self.is_real = np.zeros((2, frames), bool)
        background = lesson.material.contrast[lesson.background]
        loudness = (uniform_filter1d(levels(background.max(1)), 12) - 1.1).clip(0.05).astype(float)
        # Half of the backgrounds are drawn where something can be heard.
        chances = (loudness / loudness.sum() + 1 / len(loudness)) / 2
        for index, middle in enumerate(self.rng.choice(len(chances), SCENES, p=chances)):
            scene = slice(index * SCENE_FRAMES, (index + 1) * SCENE_FRAMES)
            if self.rng.random() < _REAL:
                self._copy_real(scene)
            else:
                own = np.arange(SCENE_FRAMES) + middle - SCENE_FRAMES // 2
                self._lay_background(scene, background.take(own, axis=0, mode="wrap"))
        position = 0.0
        while position < frames:
            position += self._paste(int(position))

    def _copy_real(self, scene: slice) -> None:
        start, stop = self.lesson.places[self.rng.integers(len(self.lesson.places))]
        first = int(self.rng.uniform(start, stop)) - self.rng.integers(16, SCENE_FRAMES - 16)
        material = self.lesson.material
        frames = (first + np.arange(SCENE_FRAMES)).clip(0, len(material.known) - 1)
        self.contrast[scene] = material.contrast[frames]
        self.targets[scene], self.known[scene] = material.targets[frames], material.known[frames]
        self.is_real[scene] = True

    def _lay_background(self, scene: slice, contrast: np.ndarray) -> None:
        rng, clutter, bands = self.rng, self.clutter, self.clutter.bands
        if rng.random() < 0.5:  # other sounds nearer or further off
            gain = np.exp(1.2 * rng.normal() + clutter.curve(bands, 16))
            contrast = (contrast - 2).clip(0) * gain + contrast.clip(None, 2)
        if rng.random() < 0.3:  # masked by hiss
            share = expit(2 * rng.normal() + 1 + 2 * clutter.curve(bands, 24))
            contrast += share * (clutter.hiss(SCENE_FRAMES) - contrast)
        if rng.random() < _ROUGH:
            contrast *= clutter.roughness(SCENE_FRAMES)
            self.invented[scene] = True
        if rng.random() < _CLUTTERED:
            contrast += clutter.sounds(SCENE_FRAMES)
            self.invented[scene] = True
        self.contrast[scene] = clutter.muffled(contrast)

    def _paste(self, first: int) -> float:
        """Add a sound from the frame `first` on, and return the frames until the next."""
        rng, lesson = self.rng, self.lesson
        is_rejected = bool(lesson.rejected) and rng.random() < _REJECTED
        is_decoy = not is_rejected and rng.random() < _DECOYS
        pool = lesson.found if lesson.found and rng.random() > _MARKED else lesson.marked
        pool = lesson.rejected if is_rejected else pool
        sound = pool[int(rng.integers(len(pool)))]
        stretch = float(np.exp(_STRETCH * rng.normal()))
        length = int(len(sound.excess) * stretch) + 1
        start, stop = first + sound.start * stretch, first + sound.stop * stretch
        gap = rng.uniform(-2, 3) if rng.random() < 0.25 else rng.exponential(30)
        frames = slice(first, first + length)
        if frames.stop < len(self.known) and not self.is_real[frames].any():
            far = rng.choice([-1, 1]) * rng.uniform(0.15, 0.5)
            excess = self._varied(
                sound, length, stretch, far if is_decoy else _SHIFT * rng.normal()
            )
            excess *= self._gain(sound, excess, self.contrast[frames])
            self.contrast[frames] += excess[::-1] if is_decoy and rng.random() < 0.3 else excess
            if rng.random() < _ECHOES:
                self._echo(excess, first)
            if is_decoy:
                self.invented[frames] = True
            elif not is_rejected:
                self.mark(start, stop)
        return max(length - 2 + gap, stop - start + 1)

    def _varied(self, sound: Sound, length: int, stretch: float, shift: float) -> np.ndarray:
        clutter, bands = self.clutter, self.clutter.bands
        times = ((np.arange(length) + 0.5) / stretch - 0.5).clip(0, len(sound.excess) - 1.001)
        moved = np.arange(bands)[:, None] - np.arange(bands) + shift * bands
        amplitude = stretched(np.sqrt(sound.excess), times) @ (1 - np.abs(moved)).clip(0)
        tilt = clutter.curve(bands, bands / 3) * _TILT * self.rng.uniform(0.3, 1.7)
        if self.rng.random() < _RIPPLE:  # reflections cancel some frequencies
            tilt += clutter.curve(bands, self.rng.uniform(1.5, 4)) * self.rng.uniform(0.5, 2)
        return amplitude**2 * np.exp(tilt + 0.5 * clutter.curve(length, length / 2, 1))

    def _gain(self, sound: Sound, excess: np.ndarray, background: np.ndarray) -> float:
        """Mostly near the sound's own level; never so faint that it could only be guessed."""
        own, rng = sound.log_strength, self.rng
        least = min(own, _FAINTEST * _PER_DB)
        lowest = own - _QUIETER * _PER_DB if rng.random() < 0.6 else least
        gain = np.exp(max(least, rng.uniform(lowest, own + _LOUDER * _PER_DB))) / strength(excess)
        audible = gain * strength(excess / uniform_filter1d(background, 3, axis=0).clip(1))
        return gain * min(30, np.exp(least) / audible) if audible < 0.6 * np.exp(least) else gain

    def _echo(self, excess: np.ndarray, first: int) -> None:
        """A faint copy, or reverberation."""
        echo = excess * self.clutter.between(0.001, 0.1)
        if self.rng.random() < 0.5:
            first += int(self.rng.uniform(0.2, 3) * len(excess))
        else:
            decay = self.rng.uniform(1, 10)
            lag = np.arange(len(excess) + 30)[:, None] - np.arange(len(excess))
            echo = (np.exp(-np.abs(lag) / decay) * (lag > 0) * 2 / decay) @ echo
            echo *= self.clutter.hiss(len(echo))
        own = self.contrast[first : first + len(echo)]
        own += echo[: len(own)]
