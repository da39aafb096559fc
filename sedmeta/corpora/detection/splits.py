"""Keeping a detection corpus's training, validation and test parts apart."""

from pathlib import Path

from sedmeta._utils.seeds import shuffling_key
from sedmeta.audio.notices import gathering_notices
from sedmeta.core.errors import refuse_problems, require, some_of
from sedmeta.corpora.detection.corpus import DetectionCorpus, in_order, read_detection_corpus
from sedmeta.corpora.detection.layouts import TRAINING_PARTS, Sources
from sedmeta.corpora.leaks import find_twins, youtube_excerpt
from sedmeta.tables.references import Note

_HELD_OUT_SHARE = 0.1
UNFINISHED = "UNFINISHED"  # a file that lies in a corpus while it is being written
UNFINISHED_MESSAGE = (
    "This corpus is unfinished, as `synthesize` was interrupted or is still at work."
)


def require_finished(root: Path) -> None:
    """Refuse a corpus that `synthesize` did not write to the end."""
    require(
        not (root / UNFINISHED).exists(),
        f"{root}: {UNFINISHED_MESSAGE} Delete it, and run that again.",
    )


def hold_out(corpus: DetectionCorpus, part: str, note: Note) -> None:
    """Move a tenth of the strongly labelled recordings, chosen by name, into `part`."""
    strong = corpus.parts["strong"]
    count = max(1, round(_HELD_OUT_SHARE * len(strong)))
    require(
        len(strong) > count,
        f"There is no {part} part, and too few strongly labelled files to spare some.",
    )
    ranked = sorted(strong, key=lambda recording: shuffling_key(recording.name))
    corpus.parts[part] = in_order(ranked[:count])
    held = {recording.path for recording in corpus.parts[part]}
    corpus.parts["strong"] = [recording for recording in strong if recording.path not in held]
    note(f"There is no {part} part, so {count} strongly labelled files serve as one.")


def keep_parts_apart(corpus: DetectionCorpus, note: Note) -> None:
    """Refuse test clips that also train or validate. Validation clips leave the training parts."""
    twins = find_twins(corpus.parts)
    leaks = [
        f"{recording.path} ({part}) is {twin}"
        for part, recordings in corpus.parts.items()
        for recording in recordings
        if part != "test" and (twin := twins.get(recording.path, {}).get("test"))
    ]
    refuse_problems(leaks, "These clips are in the test part too. Remove each from one side:")
    # DESED's own tables have one such clip, which must not bar the official download.
    tested = set(map(youtube_excerpt, corpus.parts["test"]))
    for part in TRAINING_PARTS:
        own = corpus.parts[part]
        validated = {r.name for r in own if "validation" in twins.get(r.path, {})}
        shared = validated | {r.name for r in own if youtube_excerpt(r) in tested}
        corpus.parts[part] = [recording for recording in own if recording.name not in shared]
        if shared:
            note(f"Left out of {part}, as they also validate or test: {some_of(sorted(shared))}.")


@gathering_notices()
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


@gathering_notices()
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
