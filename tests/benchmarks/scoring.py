"""Metrics and decoding."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import sedmeta
from sedmeta.core.events import SystemOutput
from sedmeta.core.thresholding import events_above
from sedmeta.metrics import official
from sedmeta.metrics.assessment import assess
from sedmeta.metrics.event_f1 import count_events
from sedmeta.metrics.psds import SCENARIOS, psds
from sedmeta.metrics.resampling import RESAMPLES
from sedmeta.metrics.segments import segment_figures
from sedmeta.postprocess.smoothing import Smoothing, smoothed
from sedmeta.tables.references import write_durations
from sedmeta.tables.system_outputs import as_annotations, write_frame_scores
from sedmeta.tables.writing import write_event_table
from tests import generated
from tests.benchmarks import peers
from tests.benchmarks.rows import Row, command, seconds, title
from tests.reference import decoding


def case(clips, classes=10):
    return generated.detection_case(0, clips, 156, classes)


def sed_scores_eval_seconds(scores, reference):
    import sed_scores_eval as tool

    output, labels = SystemOutput(reference.events, scores), list(range(len(reference.classes)))
    inputs = official.sed_scores_eval_inputs(tool, output, reference, labels)
    return seconds(
        lambda: [official.sed_scores_eval_psds(tool, inputs, s) for s in SCENARIOS.values()]
    )


def both_psds(clips, classes, with_peer=True, headline=False):
    """The peer's time and memory grow with the square of the classes, so not all rows have it."""

    def ours():
        scores, reference = case(clips, classes)
        output = SystemOutput(reference.events, scores)
        return seconds(psds, output, reference, list(SCENARIOS.values()))

    peer = {"sed_scores_eval": lambda: sed_scores_eval_seconds(*case(clips, classes))}
    return Row(
        f"PSDS1 and PSDS2, {clips} clips of {classes} classes",
        ours,
        peer if with_peer else {},
        headline=headline,
    )


def segments(clips, frames):
    def prepared():
        scores, reference = generated.detection_case(0, clips, frames, 10)
        reference = replace(reference, durations=np.full(clips, frames * 0.064))
        return SystemOutput(decode(scores), scores), reference

    def peer():
        import sed_scores_eval as tool

        inputs = official.sed_scores_eval_inputs(tool, *prepared(), list(range(10)))
        return seconds(official.sed_scores_eval_ranking, tool, inputs)

    return Row(
        f"segment F1 and mpAUC, {clips} clips of {frames * 0.064:.0f} s",
        lambda: seconds(segment_figures, *prepared()),
        {"sed_scores_eval": peer},
    )


def bootstrap(clips):
    """The baseline's time is that of scoring once, for each resample."""

    def timed(resamples):
        scores, reference = case(clips)
        output = SystemOutput(decode(scores), scores)
        return seconds(lambda: assess(output, reference, resamples=resamples))

    return Row(
        f"all figures with {RESAMPLES} resamples, {clips} clips",
        lambda: timed(RESAMPLES),
        {"rescoring each, extrapolated": lambda: RESAMPLES * timed(0)},
    )


def decode(scores):
    classes = scores.values.shape[1]
    return events_above(smoothed(scores, [Smoothing(7)] * classes), [0.5] * classes)


def event_f1(clips):
    def ours():
        scores, reference = case(clips)
        return seconds(count_events, decode(scores), reference.events, 10)

    def peer():
        scores, reference = case(clips)
        counts = count_events(found := decode(scores), reference.events, 10)
        return seconds(official._sed_eval_counts, None, found, reference, range(10), counts)

    return Row(f"event F1, {clips} clips", ours, {"sed_eval": peer})


def event_decoding(clips, classes, peers=None):
    def plain():
        values = case(clips, classes)[0].values.reshape(clips, 156, classes)
        return seconds(decoding.events, values, 7, 0.5)

    return Row(
        f"decoding, {clips} clips of {classes} classes",
        lambda: seconds(decode, case(clips, classes)[0]),
        {"plain loop over clips": plain},
        peers=peers or {},
    )


def score(clips, as_command):
    def prepare():
        scores, reference = case(clips)
        names = reference.clips, reference.classes
        write_frame_scores(Path("scores"), scores, *names)
        truth = as_annotations(reference.events, *names)
        write_event_table(Path("truth.tsv"), truth, files=dict.fromkeys(reference.clips))
        write_durations(Path("durations.tsv"), reference)

    def timed(scorer):
        if as_command:
            tables = "--truth=truth.tsv", "--durations=durations.tsv"
            return seconds(command, "score", "scores", *tables, "--scorer", scorer)
        return seconds(lambda: sedmeta.score("scores", "truth.tsv", "durations.tsv", scorer=scorer))

    return Row(
        f"{title('score', as_command)}, {clips} tables of frame scores",
        lambda: timed("sedmeta"),
        {"the same, with sed_scores_eval": lambda: timed("sed_scores_eval")},
        prepare,
    )


ROWS = [
    both_psds(1168, 10, headline=True),
    both_psds(1168, 40),
    both_psds(15_000, 400, with_peer=False),
    segments(1168, 156),
    segments(26, 3750),
    bootstrap(100),
    bootstrap(1168),
    event_f1(1168),
    event_decoding(1168, 10, peers.dcase_decoding(1168)),
    event_decoding(500, 400),
    score(100, as_command=False),
    score(1168, as_command=True),
]
