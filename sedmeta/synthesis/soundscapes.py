"""`sedmeta synthesize`: a strongly labelled corpus from folders of isolated events."""

import logging
from pathlib import Path

from sedmeta._utils.files import require_new_folder, write_text
from sedmeta._utils.parallel import map_files
from sedmeta.audio.decoding import AudioInfo, find_audio, inspect_audio
from sedmeta.audio.notices import gathering_notices
from sedmeta.audio.opening import SAMPLE_RATES
from sedmeta.core.errors import SedmetaError, require, require_at_least, some_of
from sedmeta.corpora.clips.layouts import read_clip_corpus
from sedmeta.corpora.detection.splits import UNFINISHED, UNFINISHED_MESSAGE
from sedmeta.synthesis.mixer import Mixer
from sedmeta.synthesis.sources import divide_backgrounds, divide_sounds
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
        clips: Training soundscapes, a fifth of them without events. Validation and test each get
            a tenth as many more.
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
    scenery, field = _audio_in(backgrounds), _audio_in(unlabelled)
    for note in corpus.notes:
        log.info(note)

    mixer = Mixer(round(seconds * rate), rate, snr, max_events, seed)
    paths = [clip.path for clip in corpus.clips]
    tried = dict(zip(paths, map_files(lambda p: mixer.sound(p).is_cut, paths), strict=True))
    infos = dict(zip(scenery, map_files(inspect_audio, scenery), strict=True))
    failures = [str(r) for r in (*tried.values(), *infos.values()) if isinstance(r, SedmetaError)]
    usable = {
        label: [clip for clip in own if not isinstance(tried[clip.path], SedmetaError)]
        for label, own in corpus.by_class().items()
    }
    lengths = {path: info.seconds for path, info in infos.items() if isinstance(info, AudioInfo)}
    lost = [label for label, own in usable.items() if not own]
    lost += ["the backgrounds"] if scenery and not lengths else []
    require(not lost, f"No file of {some_of(lost)} can be used. {next(iter(failures), '')}")
    sounds = divide_sounds(usable)
    stretches = divide_backgrounds(lengths, field if lengths else [], seconds)

    write_text(out / UNFINISHED, f"{UNFINISHED_MESSAGE}\n")
    parts = {}
    for part, own in sounds.items():
        count = max(len(own), clips if part == "strong" else clips // 10)
        parts[part] = mixer.write_part(out / part, count, own, stretches[part])
        failures += parts[part].failures
    if unlabelled:
        target = Path(unlabelled).expanduser().resolve()
        (out / "unlabelled").symlink_to(target, target_is_directory=True)
    # No run starts without strong.tsv, so that comes last, however this one may be stopped.
    for part, written in reversed(parts.items()):
        write_event_table(out / f"{part}.tsv", written.events, files=dict.fromkeys(written.files))
    (out / UNFINISHED).unlink()
    return list(dict.fromkeys(failures))


def _audio_in(folder: str | Path | None) -> list[Path]:
    paths = find_audio(Path(folder).expanduser()) if folder else []
    require(paths or not folder, f"There is no audio in {folder}.")
    return paths
