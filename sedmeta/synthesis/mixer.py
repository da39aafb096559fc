"""Writing one part of a corpus of soundscapes."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from sedmeta._utils.parallel import map_files
from sedmeta._utils.progress import progress
from sedmeta._utils.seeds import generator
from sedmeta.audio.decoding import read_audio
from sedmeta.audio.notices import notice
from sedmeta.core.errors import SedmetaError
from sedmeta.core.events import Events
from sedmeta.synthesis.clutter import ambience, distractor
from sedmeta.synthesis.lulls import lulls
from sedmeta.synthesis.mixing import Sound, background_or_hiss, hiss, isolate
from sedmeta.synthesis.scenes import Variety, mix_scene
from sedmeta.synthesis.sources import Sources, Stretch
from sedmeta.synthesis.variants import vary
from sedmeta.tables.events import Annotation
from sedmeta.tables.system_outputs import as_annotations

_BYTES_OF_SOUNDS_HELD = 2**29
_EMPTY_EVERY = 5  # clips
_SHARE_OVER_HISS = 0.1  # of training scenes, or hiss would teach that there are no events
_SECONDS_SEARCHED = 20  # for lulls


class Part(NamedTuple):
    """The files written, their events, and the faults of backgrounds that proved damaged."""

    files: list[str]
    events: list[Annotation]
    failures: list[str]


@dataclass
class Mixer:
    """Makes soundscapes of `length` samples. The other fields are options of `synthesize`."""

    length: int
    rate: int
    variety: Variety
    max_events: int
    seed: int

    def __post_init__(self) -> None:
        held = max(8, _BYTES_OF_SOUNDS_HELD // (4 * self.length))
        self.sound = functools.lru_cache(held)(self._read_sound)

    def _read_sound(self, path: Path) -> Sound:
        sound = isolate(read_audio(path, self.rate), self.rate, self.length)
        if sound is None:
            raise SedmetaError(f"{path} is silent.")
        if sound.is_cut:
            notice(f"Sounds cut to their first {self.length / self.rate:g} s; see --seconds", path)
        return sound

    def _take(self, rng: np.random.Generator, paths: list[Path]) -> Sound:
        sound = self.sound(paths[rng.integers(len(paths))])
        return vary(rng, sound, self.rate, self.length, self.variety.pitch, self.variety.speed)

    def _excerpt(
        self, rng: np.random.Generator, stretches: list[Stretch], seconds: float
    ) -> np.ndarray:
        path, first, last = stretches[rng.integers(len(stretches))]
        start = rng.uniform(first, max(first, last - seconds))
        return read_audio(path, self.rate, start, min(last, start + seconds))

    def _background(self, rng: np.random.Generator, sources: Sources) -> np.ndarray:
        if sources.field and rng.random() < self.variety.field_share:
            recorded = self._excerpt(rng, sources.field, _SECONDS_SEARCHED)
            if (quiet := lulls(rng, recorded, self.rate, self.length)) is not None:
                return quiet
        if not sources.backgrounds:
            return ambience(rng, self.length, self.rate)
        recorded = self._excerpt(rng, sources.backgrounds, self.length / self.rate)
        return np.resize(recorded, self.length)

    def _distractors(self, rng: np.random.Generator, paths: list[Path]) -> list[Sound]:
        count = rng.integers(1, 3) if rng.random() < self.variety.distractor_share else 0
        sounds = (
            self._take(rng, paths)
            if paths
            else isolate(distractor(rng, self.length, self.rate), self.rate, self.length)
            for _ in range(count)
        )
        return [sound for sound in sounds if sound]

    def _scene(
        self, part: str, index: int, sources: Sources
    ) -> tuple[np.ndarray, list[tuple[int, int, float, float]]]:
        """A clip's samples, and for each event the clip, class, onset and offset."""
        rng, choices = generator(part, self.seed, index), list(sources.sounds.values())
        background, labels = self._background(rng, sources), []
        # Each class first has a clip of its own, so that even a small part has them all.
        empties, place = divmod(max(0, index - len(choices)), _EMPTY_EVERY)
        if index >= len(choices) and not place:
            background = background_or_hiss(rng, empties, background)
        else:
            if part == "strong" and rng.random() < _SHARE_OVER_HISS:
                background = hiss(rng, self.length)
            first = (index - empties - (index > len(choices))) % len(choices)
            labels = [first, *rng.integers(len(choices), size=rng.integers(self.max_events))]
        chosen = [self._take(rng, choices[label]) for label in labels]
        heard = chosen + self._distractors(rng, sources.distractors)
        scene, starts = mix_scene(rng, background, heard, self.rate, self.variety)
        return scene, [
            (index, label, (at + onset) / self.rate, (at + offset) / self.rate)
            for label, sound, at in zip(labels, chosen, starts[: len(chosen)], strict=True)
            for onset, offset in sound.spans
        ]

    def write_part(self, folder: Path, count: int, sources: Sources) -> Part:
        """Write `count` clips into a new folder."""
        part = folder.name
        names = [f"{part}_{index:0{len(str(count))}}.wav" for index in range(count)]

        def write(index: int) -> list[tuple[int, int, float, float]]:
            scene, events = self._scene(part, index, sources)
            path = folder / names[index]
            try:
                soundfile.write(bytes(path), np.rint(scene * 32767).astype(np.int16), self.rate)
            except soundfile.LibsndfileError as error:
                raise OSError(f"Cannot write {path}: {error.error_string}") from error
            return events

        try:
            folder.mkdir()
            written = map_files(write, range(count))
            results = list(progress(f"Mixing {part}", "clip", written, total=count))
        except OSError as error:
            raise SedmetaError(str(error)) from error
        rows = (row for result in results if isinstance(result, list) for row in result)
        return Part(
            [name for name, result in zip(names, results, strict=True) if isinstance(result, list)],
            as_annotations(Events.from_rows(rows).merged(), names, list(sources.sounds)),
            [str(result) for result in results if isinstance(result, SedmetaError)],
        )
