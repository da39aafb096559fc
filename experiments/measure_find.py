"""Measure `find` on every Task 5 table below a folder, each beside its recording.

Prints each task's F-measure on the events after the fifth, and the mean over the tasks.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr

import sedmeta
from sedmeta.audio import read_audio
from sedmeta.corpora.clips import esc50
from sedmeta.metrics.task5 import count_recording, f_measure
from sedmeta.tables.annotations import SHOTS, Annotation
from sedmeta.tables.events import read_event_table
from sedmeta.tables.writing import write_event_table, write_table

WEATHER = {"rain", "wind", "sea_waves", "train", "airplane", "engine", "helicopter"}
RATE, FADE = 16_000, 8_000
MIXED_DECIBELS = -15


def spans(events: list[Annotation]) -> np.ndarray:
    return np.reshape([event[1:3] for event in events], (-1, 2))


def overlaps(events: list[Annotation], others: list[Annotation]) -> np.ndarray:
    """`(events, others)`: by Task 5's rule."""
    pair = spans(events)[:, None], spans(others)[None]
    first, last = np.minimum(*pair), np.maximum(*pair)
    return first[..., 1] - last[..., 0] >= 0.3 * (last[..., 1] - first[..., 0])


def apart(events: list[Annotation], others: list[Annotation]) -> list[Annotation]:
    return [e for e, near in zip(events, overlaps(events, others).any(1), strict=True) if not near]


class Task:
    """A recording, its true events, and a table of the first few in `folder`."""

    def __init__(self, table: Path, folder: Path, shots: int, options: dict) -> None:
        events = sorted(read_event_table(table).events, key=lambda event: event.onset)
        self.positive = [event for event in events if event.status == "POS"]
        self.unknown = [event for event in events if event.status == "UNK"]
        self.audio = table.with_name(events[0].file).absolute()
        self.folder, self.options, self.examples = folder, options, folder / "examples.csv"
        rows = [(self.audio, *event[1:3], "POS") for event in self.positive[:shots]]
        write_table(self.examples, [("Audiofilename", "Starttime", "Endtime", "Q"), *rows])

    def find(self, *tables: Path, audio: list[Path] | None = None) -> list[Annotation]:
        return sedmeta.find(audio or self.audio, [self.examples, *tables], **self.options).rows

    def f(self, found: list[Annotation], without: list[Annotation] | None = None) -> float:
        later = [event for event in found if event.onset + event.offset > 2 * self.start]
        sought = self.positive[:SHOTS] + apart(self.positive[SHOTS:], without or [])
        counts = count_recording(*map(spans, (apart(later, without or []), sought, self.unknown)))
        return float(f_measure(counts)) if len(sought) > SHOTS else np.nan

    @property
    def start(self) -> float:
        return self.positive[SHOTS - 1].offset

    def review(self, verdicts: int) -> list[float]:
        """F; and F on the events not reviewed, before and after a second round."""
        found, table = self.find(), self.folder / "found.csv"
        if len(found) <= verdicts:
            return [self.f(found), np.nan, np.nan]
        write_event_table(table, found)
        shown = sedmeta.review(table, self.audio, self.folder / "page.html", sample=verdicts).rows
        wrong = {event.onset for event in apart(shown, self.positive)}
        given = {e.onset: "wrong" if e.onset in wrong else "right" for e in shown}
        given |= {e.onset: "" for e in shown if overlaps([e], self.unknown).any()}
        rows = [(self.audio, *event[1:4], given.get(event.onset, "")) for event in found]
        write_table(table, [("filename", "onset", "offset", "event_label", "verdict"), *rows])
        return [self.f(found), self.f(found, shown), self.f(self.find(table), shown)]

    def in_weather(self, folds: list[np.ndarray]) -> list[float]:
        """For each fold, false alarms an hour in it alone; then F with each added."""
        samples, rate = soundfile.read(self.audio)
        if rate > 48_000:
            return [np.nan] * 2 * len(folds)
        alone, mixed = ([f"{kind}{n}.wav" for n in range(len(folds))] for kind in "am")
        for fold, *names in zip(folds, alone, mixed, strict=True):
            noise = soxr.resample(fold, RATE, rate) * samples.std()
            mixture = samples + np.resize(noise, len(samples)) * 10 ** (MIXED_DECIBELS / 20)
            for name, sound in zip(names, (noise, mixture), strict=True):
                soundfile.write(self.folder / name, sound, rate, "FLOAT")
        rows = self.find(audio=[self.folder / name for name in alone + mixed])
        found = {name: [event for event in rows if event.file == name] for name in alone + mixed}
        hours = (len(fold) / RATE / 3600 for fold in folds)
        alarms = [len(found[name]) / own for name, own in zip(alone, hours, strict=True)]
        return alarms + [self.f(found[name]) for name in mixed]


def weather_folds(folder: Path) -> list[np.ndarray]:
    """Each fold's clips of weather and machines, equally loud and faded into each other."""
    classes = esc50.read(folder).by_class()
    paths = sorted(clip.path for label in WEATHER for clip in classes[label])
    folds, ramp = {}, np.linspace(0, 1, FADE) ** 0.5
    for path in paths:
        clip = read_audio(path, RATE)
        clip, whole = clip / clip.std(), folds.get(path.name[0], np.zeros(FADE))
        join = whole[-FADE:] * ramp[::-1] + clip[:FADE] * ramp
        folds[path.name[0]] = np.concatenate([whole[:-FADE], join, clip[FADE:]])
    return list(folds.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--shots", type=int, default=SHOTS, choices=range(1, SHOTS + 1))
    parser.add_argument("--pretrained")
    parser.add_argument("--run")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--found", type=Path, help="score another tool's tables, named as the tasks")
    mode.add_argument("--verdicts", type=int, help=Task.review.__doc__)
    mode.add_argument("--weather", type=Path, metavar="ESC50", help=Task.in_weather.__doc__)
    args = parser.parse_args()
    logging.disable(logging.INFO)
    folds = weather_folds(args.weather) if args.weather else []
    options, results = {"pretrained": args.pretrained, "run": args.run}, []
    for table in sorted(args.tasks.rglob("*.csv")):
        with tempfile.TemporaryDirectory() as folder:
            task = Task(table, Path(folder), args.shots, options)
            if args.found:
                results.append([task.f(read_event_table(args.found / table.name).events)])
            elif args.verdicts:
                results.append(task.review(args.verdicts))
            else:
                results.append(task.in_weather(folds) if folds else [task.f(task.find())])
        print(f"{table.stem:28}", *(f"{value:8.3f}" for value in results[-1]), flush=True)
    print(f"{'mean':28}", *(f"{value:8.3f}" for value in np.nanmean(results, 0)))


if __name__ == "__main__":
    main()
