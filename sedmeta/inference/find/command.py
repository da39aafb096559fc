"""`sedmeta find`: more events like a few marked ones."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta.audio.decoding import inspect_audio
from sedmeta.audio.notices import gathering_notices, notice
from sedmeta.core.errors import require, require_at_least, require_fraction
from sedmeta.inference.batch import Audio, Input, Outcome, gather_inputs, require_writable
from sedmeta.inference.event_output import EventOutput
from sedmeta.inference.find.analysis import Analysis
from sedmeta.inference.find.examples import Mark, Search, Track, searches
from sedmeta.inference.find.finder import Finder
from sedmeta.inference.find.learning import learn
from sedmeta.inference.find.marks import read_marks
from sedmeta.inference.find.saved import load_search, save_search
from sedmeta.inference.find.survey import Survey
from sedmeta.tables.annotations import Annotation, TableFormat

if TYPE_CHECKING:
    from sedmeta.inference.find.encoder import Encoder, SecondOpinion

log = logging.getLogger(__name__)

_OVERLAP = 0.3  # two spans that share more of the shorter one are the same event


# The products are small: shared among threads they round otherwise, and crawl on a busy machine.
@threadpool_limits.wrap(1, "blas")
@reusing_freed_memory()
@gathering_notices()
def find(
    audio: Audio,
    examples: str | Path | Iterable[str | Path] | None = None,
    out: str | Path | None = None,
    *,
    search: str | Path | None = None,
    save: str | Path | None = None,
    run: str | Path | None = None,
    pretrained: str | None = None,
    shots: int | None = None,
    threshold: float = 0.5,
    channel: int | None = None,
    band: Sequence[float] | None = None,
    format: TableFormat | None = None,
    plot: str | Path | bool = False,
    clips: str | Path | None = None,
    shard: str | None = None,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> Outcome[Annotation]:
    """The events like those in the table `examples`, which are themselves left out.

    Args:
        audio: Files and folders to search.
        examples: An event table, a folder with one for each marked recording, or several of those.
            Rows labelled NEG or "false alarm", or reviewed as wrong, show what not to find.
        out: The table to write.
        search: A file that `save` wrote, in place of `examples`.
        save: A file for what was learnt from the examples.
        run: A run whose backbone helps to judge each candidate.
        pretrained: A Hugging Face encoder's name or folder, to do the same.
        shots: Use only this many examples of each label, the first ones.
        threshold: The least confidence of an event.
        channel: The one to hear, from 1, or 0 for the mix. By default the examples' own.
        band: The lowest and highest frequency to hear, in Hz. By default it suits the examples.
        format: The table's; by default that of the first examples.
        plot: A folder for a picture of each recording; True for one named after `out`.
        clips: A folder for the events' sound.
        shard: I/N, for one of N jobs that share the recordings and fill one table.
        overwrite: Replace outputs that exist.
        allow: Modules that may be imported for the run's model.
    """
    require_fraction(threshold=threshold)
    require_at_least(1, shots=shots)
    require_at_least(0, channel=channel)
    require(
        band is None or (len(band) == 2 and 0 <= band[0] < band[1]),
        "--band takes the lowest frequency and then the highest, in Hz.",
    )
    require(examples or search, "Give --examples, or a saved --search.")
    learning = {"examples": examples, "save": save, "shots": shots, "band": band}
    _require_apart("search", search, **learning, run=run, pretrained=pretrained)
    _require_apart("save", save, run=run, pretrained=pretrained, shard=shard)
    _require_apart("run", run, pretrained=pretrained)

    inputs = gather_inputs(audio, without=clips)
    if search:
        plan = _Plan.of_saved(Path(search).expanduser(), channel)
    else:
        given = [examples] if isinstance(examples, str | Path) else examples or []
        plan = _Plan.of_marks([Path(own).expanduser() for own in given], inputs, shots, channel)
    output = EventOutput(
        out,
        format or plan.format,
        inputs,
        plan.sources,
        overwrite,
        labels={own.label for own in plan.searches},
        format_was_chosen=format is not None,
        shard=shard,
        clips=clips,
        plot=plot,
    )
    if save:
        plan.require_savable(Path(save).expanduser(), output.out, inputs, overwrite)
    if not search:
        plan.learn({item.path for item in output.own}, band, _encoder(run, pretrained, allow))
    if save:
        save_search(Path(save).expanduser(), [task.finder for task in plan.tasks])
    return output.collect(
        lambda item: sorted(event for task in plan.tasks for event in task.events(item, threshold))
    )


def _require_apart(name: str, value: object, **others: object) -> None:
    for other, given in others.items():
        require(not value or given is None, f"Give --{name} or --{other}, not both.")


def _encoder(
    run: str | Path | None, pretrained: str | None, allow: Collection[str]
) -> Encoder | None:
    if not run and not pretrained:
        return None
    from sedmeta.inference.find.encoder import Encoder  # torch takes seconds to import

    return Encoder.of_run(run, allow) if run else Encoder.pretrained(str(pretrained))


@dataclass(frozen=True)
class _Task:
    """A learnt search, and the marks that it does not report again."""

    search: Search
    finder: Finder
    opinion: SecondOpinion | None = None

    def events(self, item: Input, threshold: float) -> Iterator[Annotation]:
        if self.search.only_in not in (None, item.path):
            return
        seconds, rate, channels = inspect_audio(item.path)
        _require_bandwidth(item.path, rate, self.finder.analysis)
        if channels == 1 and self.search.channels not in ((None,), (1,)):
            notice("Mono, so heard whichever channel was asked for", item.path)
        for channel in self.search.channels if channels > 1 else [None]:
            track = Track(item.path, channel)
            marked = _spans(self.search.marked, track)
            done = _spans(self.search.complete, track)[1].max(initial=0)
            found = (
                self.opinion.find(self.finder, track, threshold)
                if self.opinion
                else self.finder.find(track, threshold)
            )
            for (_, onset, offset, *hertz), confidence in found:
                onset, offset = round(max(0, onset), 6), round(min(seconds, offset), 6)
                if offset > onset and onset + offset > 2 * done and _is_new(onset, offset, marked):
                    low_hz, high_hz = (round(min(own or 0, rate / 2), 1) for own in hertz)
                    yield Annotation(
                        *(item.name, onset, offset, self.finder.label, round(confidence, 4), "POS"),
                        low_hz=low_hz,
                        high_hz=high_hz,
                        channel=channel or 1,
                    )


def _require_bandwidth(path: Path, rate: int, analysis: Analysis) -> None:
    """The analysis has room to spare above the calls, which a recording may lack."""
    share = (analysis.centres < rate / 2).mean()
    require(
        share > 1 / 3,
        f"{path} holds nothing above {rate / 2:.0f} Hz, "
        f"and the search is at {analysis.low_hz:.0f} to {analysis.high_hz:.0f} Hz.",
    )
    if share < 3 / 4:
        notice("Sampled too slowly for the whole band, so calls may be missed", path)


def _spans(marks: Sequence[Mark], track: Track) -> np.ndarray:
    """`(2, marks)`: the onsets and offsets of those in `track`."""
    own = [mark[1:3] for mark in marks if mark.track in (track, Track(track.path))]
    return np.reshape(own, (-1, 2)).T


def _is_new(onset: float, offset: float, marked: np.ndarray) -> bool:
    shared = np.minimum(offset, marked[1]) - np.maximum(onset, marked[0])
    return not (shared > _OVERLAP * np.minimum(offset - onset, marked[1] - marked[0])).any()


@dataclass
class _Plan:
    """What to look for, and the files that it came from."""

    searches: list[Search]
    sources: list[Path]
    format: TableFormat = "task4"
    tasks: list[_Task] = field(default_factory=list)

    @classmethod
    def of_saved(cls, path: Path, channel: int | None) -> _Plan:
        finders = load_search(path)
        if channel is not None:
            finders = [replace(finder, channels=(channel or None,)) for finder in finders]
        tasks = [_Task(Search(own.label, channels=own.channels), own) for own in finders]
        return cls([task.search for task in tasks], [path], tasks=tasks)

    @classmethod
    def of_marks(
        cls, examples: list[Path], inputs: Sequence[Input], shots: int | None, channel: int | None
    ) -> _Plan:
        paths = [item.path for item in inputs]
        tables, read = zip(*(read_marks(own, paths) for own in examples), strict=True)
        sources = [path for own in read for path in own]
        sources += [Path(file) for table in tables for file in table.files]
        return cls(searches(tables, paths, shots, channel), sources, tables[0].format)

    def require_savable(
        self, path: Path, out: Path | None, inputs: Sequence[Input], overwrite: bool
    ) -> None:
        require(
            len({search.only_in for search in self.searches}) == 1,
            "Task 5's tables each serve one recording. Save the search of one at a time.",
        )
        require(not out or path.resolve() != out.resolve(), "--save and --out name the same file.")
        require_writable([path], [*self.sources, *(item.path for item in inputs)], overwrite)

    def learn(
        self, paths: Collection[Path], band: Sequence[float] | None, encoder: Encoder | None
    ) -> None:
        for search in self.searches:
            if search.only_in is None or search.only_in in paths:
                survey = Survey(search, band)
                low, high = survey.analysis.low_hz, survey.analysis.high_hz
                log.info(
                    f"Looking for {search.label or 'events'} at {low:.0f} to {high:.0f} Hz. "
                    f"Examples: {len(search.examples)}."
                )
                opinion = None
                if encoder:
                    examples = survey.material.marks(survey.spans)
                    opinion = encoder.opinion(examples, survey.negatives(), high)
                self.tasks.append(_Task(search, learn(survey), opinion))
