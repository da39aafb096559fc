"""`sedmeta synthesize`: a strongly labelled corpus from folders of isolated events."""

import functools
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from sedmeta._utils.files import require_new_folder
from sedmeta._utils.parallel import map_files
from sedmeta._utils.progress import progress
from sedmeta._utils.seeds import generator, shuffling_key
from sedmeta.audio.decoding import find_audio, inspect_audio, read_audio
from sedmeta.audio.opening import SAMPLE_RATES
from sedmeta.core.errors import SedmetaError, require, require_at_least, some_of
from sedmeta.core.events import Events
from sedmeta.corpora.clips.layouts import read_clip_corpus
from sedmeta.synthesis.mixing import Sound, coloured_noise, isolate, mix_scene
from sedmeta.tables.system_outputs import as_annotations
from sedmeta.tables.writing import write_event_table

log = logging.getLogger(__name__)

_PARTS = ("strong", "validation", "test")
_MOST_CLIPS, _MOST_SAMPLES = 1_000_000, 2**25
_BYTES_OF_SOUNDS_HELD = 2**29


def synthesize(
    events: str | Path,
    out: str | Path,
    *,
    backgrounds: str | Path | None = None,
    unlabelled: str | Path | None = None,
    clips: int = 2000,
    seconds: float = 10.0,
    rate: int = 16_000,
    snr: tuple[float, float] = (6.0, 25.0),
    max_events: int = 4,
    seed: int = 0,
) -> list[str]:
    """Write a corpus in the layout `recordings`. Returns a message for each file left out.

    Args:
        events: A folder of isolated sounds for each class.
        out: A new folder.
        backgrounds: Recordings without those sounds. By default, coloured noise.
        unlabelled: Recordings to link in as the unlabelled part.
        clips: Training soundscapes. Validation and test each get a tenth as many more.
        seconds: Their length.
        rate: Their sample rate.
        snr: The range of an event's level over the background's, in decibels.
        max_events: The most sounds in one soundscape.
        seed: Fixes all of it.
    """
    require_at_least(1, clips=clips, max_events=max_events)
    require_at_least(0, seed=seed)
    require(
        clips <= _MOST_CLIPS and max_events <= 100,
        f"The limits are {_MOST_CLIPS} clips, of 100 events each.",
    )
    require(
        rate in SAMPLE_RATES and 0.2 <= seconds <= _MOST_SAMPLES / rate,
        "The rate must lie between 1 and 768 kHz, and a clip between 0.2 s and 33 million samples.",
    )
    require(snr[0] <= snr[1], "Give the lower signal-to-noise ratio first.")
    out, corpus = Path(out).expanduser(), read_clip_corpus(Path(events).expanduser(), "folders")
    require_new_folder(out)
    for folder in filter(None, (backgrounds, unlabelled)):
        require(find_audio(Path(folder).expanduser()), f"There is no audio in {folder}.")
    for note in corpus.notes:
        log.info(note)

    mixer = _Mixer(round(seconds * rate), rate, snr, max_events, seed)
    scenery = find_audio(Path(backgrounds).expanduser()) if backgrounds else []
    checks = [
        *((mixer.sound, clip.path) for clip in corpus.clips),
        *((mixer.seconds_of, path) for path in scenery),
    ]
    results = map_files(lambda check: check[0](check[1]) and None, checks)
    failures = {
        path: str(result) for (_, path), result in zip(checks, results, strict=True) if result
    }
    sounds = {
        label: [c.path for c in own if c.path not in failures]
        for label, own in corpus.by_class().items()
    }
    scenery = [path for path in scenery if path not in failures]
    lost = [label for label, paths in sounds.items() if not paths] + ["the backgrounds"] * (
        bool(backgrounds) and not scenery
    )
    require(
        not lost, f"No file of {some_of(lost)} can be used. {next(iter(failures.values()), '')}"
    )
    if few := [label for label, paths in sounds.items() if len(paths) < len(_PARTS)]:
        log.info(f"With under three files, training and test share those of {some_of(few)}.")

    messages = list(failures.values())
    for part in _PARTS:
        count = clips if part == "strong" else max(len(sounds), clips // 10)
        own = {label: _share(paths, part) for label, paths in sounds.items()}
        messages += mixer.write_part(out, part, count, own, _share(scenery, part))
    if unlabelled:
        (out / "unlabelled").symlink_to(
            Path(unlabelled).expanduser().resolve(), target_is_directory=True
        )
    return list(dict.fromkeys(messages))


def _share(paths: list[Path], part: str) -> list[Path]:
    """A tenth of the files each is heard only in validation, and only in the test."""
    if len(paths) < len(_PARTS):
        return paths
    ranked = sorted(paths, key=lambda path: shuffling_key(path.name))
    held = max(1, round(len(paths) / 10))
    return {
        "test": ranked[:held],
        "validation": ranked[held : 2 * held],
        "strong": ranked[2 * held :],
    }[part]


@dataclass
class _Mixer:
    length: int
    rate: int
    snr: tuple[float, float]
    max_events: int
    seed: int

    def __post_init__(self) -> None:
        self.sound = functools.lru_cache(max(8, _BYTES_OF_SOUNDS_HELD // (4 * self.length)))(
            self._read_sound
        )
        self.seconds_of = functools.cache(lambda path: inspect_audio(path).seconds)

    def _read_sound(self, path: Path) -> Sound:
        sound = isolate(read_audio(path, self.rate), self.rate, self.length)
        if sound is None:
            raise SedmetaError(f"{path} is silent.")
        return sound

    def _background(self, rng: np.random.Generator, paths: list[Path]) -> np.ndarray:
        if not paths:
            return coloured_noise(rng, self.length)
        path, seconds = paths[rng.integers(len(paths))], self.length / self.rate
        start = rng.uniform(0, max(0, self.seconds_of(path) - seconds))
        return np.resize(read_audio(path, self.rate, start, start + seconds), self.length)

    def write_part(
        self, out: Path, part: str, count: int, sounds: dict[str, list[Path]], scenery: list[Path]
    ) -> list[str]:
        """Returns what went wrong, where a background turned out to be damaged."""
        classes, names = (
            list(sounds),
            [f"{part}_{index:0{len(str(count))}}.wav" for index in range(count)],
        )
        (out / part).mkdir(parents=True)

        def write(index: int) -> list[tuple[int, int, float, float]]:
            rng = generator(part, self.seed, index)
            # The classes take turns to come first, so that every part has them all.
            labels = [
                index % len(classes),
                *rng.integers(len(classes), size=rng.integers(self.max_events)),
            ]
            chosen = [
                self.sound(paths[rng.integers(len(paths))])
                for paths in (sounds[classes[n]] for n in labels)
            ]
            scene, starts = mix_scene(rng, self._background(rng, scenery), chosen, self.snr)
            try:
                soundfile.write(
                    out / part / names[index], (scene * 32767).astype(np.int16), self.rate
                )
            except soundfile.LibsndfileError as error:
                raise OSError(
                    f"Cannot write {out / part / names[index]}: {error.error_string}"
                ) from error
            placed = zip(labels, chosen, starts, strict=True)
            return [
                (index, n, (at + a) / self.rate, (at + b) / self.rate)
                for n, sound, at in placed
                for a, b in sound.spans
            ]

        results: list = []
        try:
            results.extend(progress(part, "clip", map_files(write, range(count)), total=count))
        except OSError as error:
            raise SedmetaError(str(error)) from error
        finally:  # an interrupted run keeps the labels of what it wrote
            rows = (row for result in results if isinstance(result, list) for row in result)
            write_event_table(
                out / f"{part}.tsv", as_annotations(Events.from_rows(rows).merged(), names, classes)
            )
        return [str(result) for result in results if isinstance(result, SedmetaError)]
