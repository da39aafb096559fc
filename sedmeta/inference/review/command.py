"""`sedmeta review`: from any tool's table and its audio to one page."""

import itertools
import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from sedmeta._utils.allocator import reusing_freed_memory
from sedmeta._utils.files import write_text
from sedmeta._utils.parallel import attempt, in_groups, map_files, usable_cores
from sedmeta._utils.progress import progress
from sedmeta.audio.clock import read_clock
from sedmeta.audio.decoding import AudioInfo, inspect_audio
from sedmeta.audio.notices import gathering_notices
from sedmeta.audio.opening import open_audio
from sedmeta.core.errors import SedmetaError, refuse_problems, require
from sedmeta.inference.batch import Audio, Input, Outcome, gather_inputs, require_writable
from sedmeta.inference.review.detections import read_detections, rows_to_judge
from sedmeta.inference.review.excerpts import Band, Excerpt, Source, excerpt_of
from sedmeta.inference.review.page import Shown, as_page
from sedmeta.inference.review.sampling import Strata
from sedmeta.tables.annotations import Annotation, EventTable
from sedmeta.tables.times import require_within

log = logging.getLogger(__name__)

MOST_SHOWN = 2000
_SOUND_SECONDS = 2500  # of a whole page, which is 27 MB of it


@reusing_freed_memory()
@gathering_notices()
def review(
    table: str | Path,
    audio: Audio,
    out: str | Path = "review.html",
    *,
    sample: int = 500,
    labels: Collection[str] = (),
    overwrite: bool = False,
) -> Outcome[Annotation]:
    """Write a page on which to judge a table's events, and return those that it shows.

    Args:
        table: Any event table, or a folder with one for each recording.
        audio: Its recordings, as files and folders.
        out: The page.
        sample: The most events to show. Of more, those without a verdict are sampled.
        labels: Show only these.
        overwrite: Replace the page if it exists.
    """
    source, out = Path(table).expanduser(), Path(out).expanduser()
    require(1 <= sample <= MOST_SHOWN, f"sample must lie between 1 and {MOST_SHOWN}, not {sample}.")
    require(out.suffix.lower() in (".html", ".htm"), f"{out} is to be a page. End it in .html.")
    inputs = gather_inputs(audio)
    require_writable([out], [source, *(item.path for item in inputs)], overwrite)
    detections, paths = read_detections(source, inputs)
    rows = rows_to_judge(detections, paths, [labels] if isinstance(labels, str) else labels)
    detections = _with_clock_times(detections, paths)
    events = [detections.events[row] for row in rows]
    strata = Strata.of(events, sample)
    unjudged = [number for number, event in enumerate(events) if not event.verdict]
    candidates = unjudged if unjudged and len(events) > sample else range(len(events))
    chosen = [rows[number] for number in strata.drawn(np.array(candidates), sample)]
    results = dict(_excerpts(detections, chosen, paths))
    shown = {row: own for row in chosen if isinstance(own := results[row], Shown)}
    failures = list(dict.fromkeys(str(results[row]) for row in chosen if row not in shown))
    if not shown:
        refuse_problems(failures, "No event can be shown:")
    write_text(out, as_page(detections, rows, strata, shown))
    log.info(f"{out} shows {len(shown)} of the {len(events)} events. Open it in a browser.")
    events = [detections.events[row] for row in shown]
    return Outcome(events, [Input(f, paths[f]) for f in sorted({e.file for e in events})], failures)


def _with_clock_times(table: EventTable, paths: Mapping[str, Path]) -> EventTable:
    marked = {event.file for event in table.events}
    clocks = {file: read_clock(path) for file, path in paths.items() if file in marked}
    events = [
        event._replace(clock_time=clock.at(event.onset))
        if (clock := clocks.get(event.file)) and event.onset < 1e8  # later ones are refused
        else event
        for event in table.events
    ]
    return replace(table, events=events)


def _excerpts(
    table: EventTable, rows: Sequence[int], paths: Mapping[str, Path]
) -> Iterator[tuple[int, Shown | SedmetaError]]:
    """Each row's excerpt, or why it has none."""
    events = table.events
    files = list({events[row].file: None for row in rows})
    infos = dict(zip(files, map_files(inspect_audio, map(paths.__getitem__, files)), strict=True))
    seconds = {file: info.seconds for file, info in infos.items() if isinstance(info, AudioInfo)}
    placed = [events[row] for row in rows if events[row].file in seconds]
    require_within(table, placed, [seconds[event.file] for event in placed])
    # Raven's tables always name a channel, so 1 says nothing unless others are named too.
    by_channel = any(event.channel > 1 for event in events)
    bands, longest = _usual_bands(placed), min(300, max(5, _SOUND_SECONDS / len(rows)))

    def of_one_recording(group: list[int]) -> list[Shown | SedmetaError]:
        path, results = paths[events[group[0]].file], list[Shown | SedmetaError]()
        with closing(open_audio(path)) as file:  # once, as an MP3's first seek is slow
            for event in map(events.__getitem__, group):
                channel = event.channel if by_channel and file.channels > 1 else None
                source = Source(file, path, channel)
                own = attempt(excerpt_of, event, source, bands.get(event.label), longest)
                results.append(Shown(own, channel) if isinstance(own, Excerpt) else own)
        return results

    in_order = sorted(rows, key=lambda row: events[row][:2])
    size = math.ceil(len(rows) / (2 * usable_cores()))
    by_file = itertools.groupby(in_order, lambda row: events[row].file)
    groups = [group for _, own in by_file for group in in_groups(own, size)]
    with progress("Drawing", "event", total=len(rows)) as bar:
        for group, done in zip(groups, map_files(of_one_recording, groups), strict=True):
            yield from zip(
                group, done if isinstance(done, list) else [done] * len(group), strict=True
            )
            bar.update(len(group))


def _usual_bands(events: Sequence[Annotation]) -> dict[str, Band]:
    """For each label with bands, their median bottom and a top that few exceed."""
    bands: dict[str, list[Band]] = {}
    for event in events:
        if event.high_hz:
            bands.setdefault(event.label, []).append((event.low_hz or 0, event.high_hz))
    return {
        label: (float(np.median(own, 0)[0]), float(np.percentile(own, 90, 0)[1]))
        for label, own in bands.items()
    }
