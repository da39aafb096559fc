"""A detection corpus as records: which audio there is, and what is known of it."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sedmeta._utils.seeds import shuffling_key
from sedmeta.audio.decoding import file_seconds, find_audio
from sedmeta.core.errors import refuse_problems, require, some_of
from sedmeta.core.events import Events, Reference
from sedmeta.corpora.detection.layouts import TRAINING_PARTS, Source, Sources
from sedmeta.corpora.leaks import Twins, marks_of, youtube_excerpt
from sedmeta.tables.delimited import read_table
from sedmeta.tables.events import FILE_HEADINGS, LABEL_HEADINGS, EventTable, read_event_table
from sedmeta.tables.names import ClipIndex, distinct_labels, label_indices
from sedmeta.tables.references import Note, as_events, count_note

_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Recording:
    name: str
    path: Path
    seconds: float
    unique_name: bool
    events: list[tuple[int, float, float]] = field(default_factory=list)  # class, onset, offset
    tags: list[int] = field(default_factory=list)

    @functools.cached_property
    def marks(self) -> list[object]:
        return marks_of(self)


@dataclass(frozen=True)
class DetectionCorpus:
    classes: list[str]
    parts: dict[str, list[Recording]]

    def reference(self, part: str) -> Reference:
        recordings = self.parts[part]
        events = Events.from_rows((clip, *e) for clip, r in enumerate(recordings) for e in r.events)
        return Reference(
            [r.name for r in recordings],
            self.classes,
            events,
            np.array([r.seconds for r in recordings]),
        )


def read_tags(path: Path) -> dict[str, list[str]]:
    """A table of weak labels. A file may have one row with all its labels, or a row for each."""
    headings = ("labels", "label", "tags", *LABEL_HEADINGS)
    table = read_table(path, {"filename": FILE_HEADINGS, "event_labels": headings})
    tags: dict[str, list[str]] = {}
    for name, cell in zip(table.filled("filename"), table["event_labels"], strict=True):
        tags.setdefault(name, []).extend(filter(None, map(str.strip, re.split("[,;]", cell))))
    return tags


def read_detection_corpus(
    sources: Sources, note: Note, classes: list[str] | None = None
) -> DetectionCorpus:
    """Read the parts in `sources`. Unless given, the classes are those of the training parts."""
    tables = {
        s: read_event_table(s.table)
        for part in ("strong", "validation", "test")
        for s in sources.get(part, [])
        if s.table
    }
    tags = {source: read_tags(source.table) for source in sources.get("weak", []) if source.table}
    if classes is None:
        strong = (
            e.label
            for s in sources.get("strong", tables)
            for e in tables[s].events
            if e.status == "POS" and e.label
        )
        classes = distinct_labels(
            [*strong, *(tag for table in tags.values() for own in table.values() for tag in own)]
        )
    parts: dict[str, list[Recording]] = {part: [] for part in sources}
    for part, own in sources.items():
        for source in own:
            if part == "unlabelled":
                parts[part] += _unlabelled(source, note)
            elif part == "weak":
                parts[part] += _tagged(source, tags[source], classes, note)
            else:
                parts[part] += _timed(source, tables[source], classes, note)
    return DetectionCorpus(classes, parts)


def _present(source: Source, names: Iterable[str] | None, note: Note) -> dict[str, Recording]:
    """The recording for each name that has a file; for None, all the folder's files."""
    paths = find_audio(source.audio)
    index = ClipIndex(path.relative_to(source.audio).as_posix() for path in paths)
    found = {name: index.find(name) for name in (index.names if names is None else names)}
    missing = [name for name, position in found.items() if position is None]
    require(
        len(missing) < len(found) or not found,
        f"{source.audio} holds none of the files in {source.table} ({some_of(missing, 3)}).",
    )
    count_note(
        note,
        source.table,
        {f"of {len(found)} clips are missing ({some_of(missing, 3)})": len(missing)},
    )
    positions = sorted({position for position in found.values() if position is not None})
    recordings = {
        position: Recording(index.names[position], paths[position], seconds, source.unique_names)
        for position, seconds in zip(
            positions, file_seconds([paths[p] for p in positions]), strict=True
        )
    }
    return {name: recordings[position] for name, position in found.items() if position is not None}


def _in_order(recordings: Iterable[Recording]) -> list[Recording]:
    return sorted(
        {recording.name: recording for recording in recordings}.values(), key=lambda r: r.name
    )


def _unlabelled(source: Source, note: Note) -> list[Recording]:
    table = read_table(source.table, {"filename": FILE_HEADINGS}) if source.table else None
    names = table.filled("filename") if table else None
    return _in_order(_present(source, names, note).values())


def _tagged(
    source: Source, tags: dict[str, list[str]], classes: list[str], note: Note
) -> list[Recording]:
    index = label_indices((tag for own in tags.values() for tag in own), classes, source.table)
    present = _present(source, tags, note)
    for name, recording in present.items():
        recording.tags[:] = sorted({*recording.tags, *(index[tag] for tag in tags[name])})
    return _in_order(present.values())


def _timed(source: Source, table: EventTable, classes: list[str], note: Note) -> list[Recording]:
    require(all(table.files), f"{table.path} needs a filename column.")
    recordings = _in_order(_present(source, table.files, note).values())
    durations = np.array([recording.seconds for recording in recordings])
    events = as_events(table, ClipIndex(r.name for r in recordings), classes, note, durations)
    for clip, label, onset, offset, _ in events.rows():
        recordings[clip].events.append((label, onset, offset))
    return recordings


def hold_out(corpus: DetectionCorpus, part: str, note: Note) -> None:
    """Move a tenth of the strongly labelled recordings, chosen by name, into `part`."""
    strong = corpus.parts["strong"]
    count = max(1, round(_HELD_OUT_SHARE * len(strong)))
    require(
        len(strong) > count,
        f"There is no {part} part, and too few strongly labelled files to spare some.",
    )
    ranked = sorted(strong, key=lambda recording: shuffling_key(recording.name))
    corpus.parts[part] = _in_order(ranked[:count])
    held = {recording.path for recording in corpus.parts[part]}
    corpus.parts["strong"] = [recording for recording in strong if recording.path not in held]
    note(f"There is no {part} part, so {count} strongly labelled files serve as one.")


def keep_parts_apart(corpus: DetectionCorpus, note: Note) -> None:
    """Refuse test clips that also train or validate. Validation clips leave the training parts."""
    in_test, in_validation = Twins(corpus.parts["test"]), Twins(corpus.parts["validation"])
    leaks = [
        f"{recording.path} ({part}) is {twin}"
        for part, recordings in corpus.parts.items()
        for recording in recordings
        if part != "test" and (twin := in_test.of(recording))
    ]
    refuse_problems(leaks, "These clips are in the test part too. Remove each from one side:")
    # DESED's own tables have one such clip, which must not bar the official download.
    tested = set(map(youtube_excerpt, corpus.parts["test"]))
    for part in TRAINING_PARTS:
        own = corpus.parts[part]
        shared = {r.name for r in own if in_validation.of(r) or youtube_excerpt(r) in tested}
        corpus.parts[part] = [recording for recording in own if recording.name not in shared]
        if shared:
            note(f"Left out of {part}, as they also validate or test: {some_of(sorted(shared))}.")


def read_for_training(sources: Sources, note: Note) -> DetectionCorpus:
    """All parts, with validation and test present and apart from the rest."""
    require(
        sources["strong"],
        "There are no strongly labelled clips: a folder of audio, and a table of its events.",
    )
    corpus = read_detection_corpus(sources, note)
    for part in ("test", "validation"):
        if not sources[part]:
            hold_out(corpus, part, note)
    keep_parts_apart(corpus, note)
    for part in ("strong", "validation", "test"):
        require(
            any(recording.events for recording in corpus.parts[part]),
            f"The {part} part has no events.",
        )
    return corpus


def read_for_testing(sources: Sources, classes: list[str], note: Note) -> DetectionCorpus:
    """The test part alone, which without a table of its own is held out as for training."""
    if sources["test"]:
        corpus = read_detection_corpus({"test": sources["test"]}, note, classes)
    else:
        require(sources["strong"], "There is nothing to test on: no test part, and no strong one.")
        corpus = read_detection_corpus({"strong": sources["strong"]}, note, classes)
        hold_out(corpus, "test", note)
    require(
        any(recording.events for recording in corpus.parts["test"]), "The test part has no events."
    )
    return DetectionCorpus(classes, {"test": corpus.parts["test"]})
