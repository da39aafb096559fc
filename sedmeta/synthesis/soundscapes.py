"""`sedmeta synthesize`: a strongly labelled corpus from folders of isolated events."""

import logging
from pathlib import Path

from sedmeta._utils.files import require_new_folder, write_text
from sedmeta._utils.parallel import map_files
from sedmeta._utils.progress import progress
from sedmeta.audio.decoding import AudioInfo, find_audio, inspect_audio
from sedmeta.audio.notices import gathering_notices
from sedmeta.audio.opening import SAMPLE_RATES
from sedmeta.core.errors import SedmetaError, require, require_at_least, some_of
from sedmeta.corpora.clips.layouts import read_clip_corpus
from sedmeta.corpora.detection.splits import UNFINISHED, UNFINISHED_MESSAGE
from sedmeta.synthesis.mixer import Mixer
from sedmeta.synthesis.scenes import Variety
from sedmeta.synthesis.sources import (
    Sources,
    Stretch,
    divide_backgrounds,
    divide_distractors,
    divide_sounds,
)
from sedmeta.tables.writing import write_event_table

log = logging.getLogger(__name__)

_MOST_CLIPS, _MOST_SAMPLES = 1_000_000, 2**25


@gathering_notices()
def synthesize(
    events: str | Path,
    out: str | Path,
    *,
    backgrounds: str | Path | None = None,
    unlabelled: str | Path | None = None,
    distractors: str | Path | None = None,
    clips: int = 2000,
    seconds: float = 10.0,
    rate: int = 16_000,
    snr: tuple[float, float] = (6.0, 25.0),
    max_events: int = 4,
    pitch: float = 2.0,
    speed: float = 1.2,
    reverb: float = 0.8,
    microphone: float = 8.0,
    level: float = 24.0,
    rumble_share: float = 0.3,
    distractor_share: float = 0.5,
    field_share: float = 0.0,
    seed: int = 0,
) -> list[str]:
    """Write a corpus in the layout `recordings`. Returns a message for each file left out.

    Args:
        events: A folder of isolated sounds for each class.
        out: A new folder.
        backgrounds: Recordings without those sounds. By default they are generated.
        unlabelled: Recordings to link in as the unlabelled part. They may hold those sounds.
        distractors: Isolated sounds of no class. By default they are generated.
        clips: Training soundscapes, a fifth of them without events. Validation and test each get
            a tenth as many more.
        seconds: Their length.
        rate: Their sample rate.
        snr: The range of an event's level over the background's, in decibels.
        max_events: The most sounds in one soundscape.
        pitch: The most semitones by which a sound is raised or lowered.
        speed: The largest factor by which it is made faster or slower.
        reverb: The longest reverberation time, in seconds.
        microphone: The largest peak or dip in a microphone's response, in decibels.
        level: The range of the soundscapes' peaks, in decibels.
        rumble_share: The share of soundscapes with rumble.
        distractor_share: The share with distractors.
        field_share: The share of training backgrounds that are made from the lulls in
            `unlabelled`.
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
    require(unlabelled or not field_share, "field_share needs the unlabelled recordings.")
    require(distractor_share or not distractors, "With distractor_share 0, give no distractors.")
    variety = Variety(
        snr, pitch, speed, reverb, microphone, level, rumble_share, distractor_share, field_share
    )
    out, corpus = Path(out).expanduser(), read_clip_corpus(Path(events).expanduser(), "folders")
    require_new_folder(out)
    scenery, field, others = map(_audio_in, (backgrounds, unlabelled, distractors))
    for note in corpus.notes:
        log.info(note)

    mixer = Mixer(round(seconds * rate), rate, variety, max_events, seed)
    paths = [clip.path for clip in corpus.clips] + others
    read = map_files(lambda path: mixer.sound(path).is_cut, paths)
    tried = dict(zip(paths, progress("Reading", "sound", read, total=len(paths)), strict=True))
    recorded = scenery + (field if field_share else [])
    infos = dict(zip(recorded, map_files(inspect_audio, recorded, group=32), strict=True))
    failures = [str(r) for r in (*tried.values(), *infos.values()) if isinstance(r, SedmetaError)]
    usable = {
        label: [clip for clip in own if not isinstance(tried[clip.path], SedmetaError)]
        for label, own in corpus.by_class().items()
    }
    readable = {path: info.seconds for path, info in infos.items() if isinstance(info, AudioInfo)}
    lengths = {path: readable[path] for path in scenery if path in readable}
    usable_others = [path for path in others if not isinstance(tried[path], SedmetaError)]
    lost = [label for label, own in usable.items() if not own]
    lost += ["the backgrounds"] if scenery and not lengths else []
    lost += ["the distractors"] if others and not usable_others else []
    lost += (
        ["the unlabelled recordings"] if field_share and readable.keys().isdisjoint(field) else []
    )
    require(not lost, f"No file of {some_of(lost)} can be used. {next(iter(failures), '')}")
    _refuse_shared(others, [clip.path for clip in corpus.clips])
    sounds, decoys = divide_sounds(usable), divide_distractors(usable_others)
    site = [Stretch(path, 0.0, readable[path]) for path in field if path in readable]
    stretches = divide_backgrounds(lengths, field if lengths else [], seconds)

    write_text(out / UNFINISHED, f"{UNFINISHED_MESSAGE}\n")
    parts = {}
    for part, own in sounds.items():
        count = max(len(own), clips if part == "strong" else clips // 10)
        sources = Sources(own, decoys[part], stretches[part], site if part == "strong" else [])
        parts[part] = mixer.write_part(out / part, count, sources)
        failures += parts[part].failures
    if unlabelled:
        target = Path(unlabelled).expanduser().resolve()
        (out / "unlabelled").symlink_to(target, target_is_directory=True)
    # No run starts without strong.tsv, so that comes last, however this one may be stopped.
    for part, written in reversed(parts.items()):
        write_event_table(out / f"{part}.tsv", written.events, files=dict.fromkeys(written.files))
    (out / UNFINISHED).unlink()
    return list(dict.fromkeys(failures))


def _refuse_shared(distractors: list[Path], events: list[Path]) -> None:
    both = sorted({path.resolve() for path in distractors} & {path.resolve() for path in events})
    require(not both, f"Keep the distractors outside the events' folder: {some_of(both)}.")


def _audio_in(folder: str | Path | None) -> list[Path]:
    paths = find_audio(Path(folder).expanduser()) if folder else []
    require(paths or not folder, f"There is no audio in {folder}.")
    return paths
