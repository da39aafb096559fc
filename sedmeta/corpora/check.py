"""`sedmeta check`: recognise a corpus, count what it holds and find every problem."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sedmeta._utils.parallel import map_files
from sedmeta._utils.progress import progress
from sedmeta.audio.decoding import MAX_CLIP_SECONDS, AudioInfo, Excerpt, decode_excerpt, read_audio
from sedmeta.audio.notices import gathering_notices
from sedmeta.audio.waveforms import polarities
from sedmeta.core.errors import SedmetaError, some_of
from sedmeta.corpora.clips.class_split import require_enough_classes
from sedmeta.corpora.clips.layouts import read_clip_corpus, recognise
from sedmeta.corpora.clips.splits import SplitRules
from sedmeta.corpora.detection.corpus import read_detection_corpus
from sedmeta.corpora.detection.layouts import find_sources, recognise_detection
from sedmeta.corpora.detection.splits import read_for_training, require_finished

_ULTRASONIC_RATE, _USUAL_RATE = 48_001, 16_000  # a recorder's, and most presets'


@dataclass
class CheckReport:
    """`problems` stop a run; `notes` do not."""

    counts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        width = max(map(len, self.counts))
        lines = [f"{name:{width}}  {value}" for name, value in self.counts.items()]
        lines += [f"note: {note}" for note in self.notes]
        lines += [f"problem: {problem}" for problem in self.problems]
        return "\n".join([*lines, "Not usable as it is." if self.problems else "Usable."])

    def listen(self, excerpts: Sequence[Excerpt]) -> None:
        """Decode everything, since a sound header says nothing of what follows it."""

        def decode(excerpt: Excerpt) -> tuple[AudioInfo, bool]:
            block, rate = decode_excerpt(excerpt)
            # Both of these are for their notices.
            if block.shape[1] > 1:
                polarities(block, excerpt.path)
            if rate >= _ULTRASONIC_RATE:
                read_audio(excerpt.path, _USUAL_RATE, excerpt.start, excerpt.stop)
            return AudioInfo(len(block) / rate, rate, block.shape[1]), block.max() > block.min()

        infos, silent = [], []
        decoded = map_files(decode, excerpts, group=8)
        results = progress("Reading", "clip", decoded, total=len(excerpts))
        for excerpt, result in zip(excerpts, results, strict=True):
            if isinstance(result, SedmetaError):
                self.problems.append(str(result))
            else:
                infos.append(result[0])
                silent += [] if result[1] else [excerpt.path]
        if infos:
            seconds, rates, channels = zip(*infos, strict=True)
            self.counts["audio"] = (
                f"{sum(seconds) / 60:.1f} min, from {min(seconds):.2f} to {max(seconds):.2f} s"
            )
            self.counts["rates"], self.counts["channels"] = _tally(rates), _tally(channels)
        if silent:
            self.notes.append(f"{len(silent)} clips are silent: {some_of(silent)}.")


def _tally(values: Sequence[int]) -> str:
    return some_of(f"{value} ({count} clips)" for value, count in Counter(values).most_common())


def survey_corpus(root: str | Path, ways: int = 5, shots: int = 1, queries: int = 1) -> CheckReport:
    """A corpus of clips is checked for episodes of the given size."""
    root = Path(root).expanduser()
    require_finished(root)
    notes: list[str] = []
    with gathering_notices(notes.append):
        if layout := recognise_detection(root):
            survey = _survey_recordings(root, layout)
        else:
            survey = _survey_clips(root, ways, shots, queries)
    survey.notes += notes
    return survey


def _survey_recordings(root: Path, layout: str) -> CheckReport:
    survey, sources = CheckReport({"layout": layout}), find_sources(root, layout, {})
    try:
        corpus = read_for_training(sources, survey.notes.append)
    except SedmetaError as error:
        survey.problems.append(str(error))
        # Reading stops at the first fault, so each part is tried by itself for more.
        for part, own in sources.items():
            try:
                read_detection_corpus({part: own}, lambda _: None)
            except SedmetaError as error:
                survey.problems += [] if str(error) in survey.problems else [str(error)]
        return survey
    survey.counts["classes"] = f"{len(corpus.classes)}: {some_of(corpus.classes, 12)}"
    for part, recordings in corpus.parts.items():
        events = sum(len(recording.events) for recording in recordings)
        survey.counts[part] = f"{len(recordings)} files" + (f", {events} events" if events else "")
    survey.listen(
        [
            Excerpt(recording.path, start, start + MAX_CLIP_SECONDS)
            for recordings in corpus.parts.values()
            for recording in recordings
            for start in range(0, math.ceil(recording.seconds), MAX_CLIP_SECONDS)
        ]
    )
    return survey


def _survey_clips(root: Path, ways: int, shots: int, queries: int) -> CheckReport:
    layout = recognise(root)
    if layout is None:
        raise SedmetaError(f"{root} is in no known layout, and has no subfolders with audio.")
    corpus = read_clip_corpus(root, layout)
    by_class = corpus.by_class()
    sizes = [len(clips) for clips in by_class.values()]
    survey = CheckReport({"layout": layout}, notes=list(corpus.notes))
    survey.counts["clips"] = str(len(corpus.clips))
    survey.counts["classes"] = f"{len(sizes)}, of {min(sizes)} to {max(sizes)} clips"
    # Task 5's preset drops small classes, and its validation set is for `find`, not for episodes.
    findings = survey.notes if layout == "dcase_task5" else survey.problems
    findings += [
        f"The class {name} has {len(clips)} of the {shots + queries} clips that a task needs."
        for name, clips in by_class.items()
        if len(clips) < shots + queries
    ]
    try:
        if corpus.test_classes == list(by_class):
            survey.counts["test"] = f"{len(by_class)} classes: {some_of(by_class)}"
            require_enough_classes({"test": list(by_class)}, ways)
        else:
            # Small classes are named above, and must not hide what else is wrong.
            rules = SplitRules(
                ways, shots, queries, drop_small_classes=min(sizes) < shots + queries
            )
            splits = rules.split(corpus, note=(survey.notes if not survey.problems else []).append)
            survey.counts |= {k: f"{len(v)} classes: {some_of(v)}" for k, v in splits.items()}
    except SedmetaError as error:
        findings.append(str(error))
    survey.listen([clip.excerpt for clip in corpus.clips])
    return survey
