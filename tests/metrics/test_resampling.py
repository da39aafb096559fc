"""Weights on clips, from resampling or from labels of only some classes, against rescoring."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sedmeta.core.events import Events, FrameScores, Reference, SystemOutput
from sedmeta.metrics.assessment import assess, replicates
from sedmeta.metrics.resampling import draw_weights
from sedmeta.postprocess.smoothing import Smoothing
from sedmeta.postprocess.tuning import tune_decoding
from tests.generated import detection_case
from tests.metrics.test_detection import output_of, seeds


def picked(scores, reference, clips):
    """A corpus of these clips, which may repeat."""
    truth, values = reference.events, scores.values.reshape(len(reference.clips), 40, -1)
    rows = [
        (n, *row[1:]) for n, clip in enumerate(clips) for row in truth[truth.clip == clip].rows()
    ]
    return FrameScores.uniform(values[clips], 0.064), Reference(
        list(map(str, range(len(clips)))),
        reference.classes,
        Events.from_rows(rows),
        reference.durations[clips],
        labelled=None if reference.labelled is None else reference.labelled[clips],
    )


def partly_labelled(reference, seed):
    labelled = np.random.default_rng(seed).random((len(reference.clips), 3)) < 0.6
    truth = reference.events
    return replace(reference, events=truth[labelled[truth.clip, truth.label]], labelled=labelled)


@settings(max_examples=20)
@given(
    seeds, st.sampled_from([4, 12, 80]), st.sampled_from([None, 5]), st.booleans(), st.booleans()
)
def test_each_replicate_equals_rescoring_its_clips(seed, clips, levels, as_table, is_masked):
    def output(scores):
        return SystemOutput(output_of(scores).events) if as_table else output_of(scores)

    scores, reference = detection_case(seed, clips, levels=levels)
    durations = reference.durations * np.random.default_rng(seed).uniform(0.3, 1, clips)
    reference = replace(reference, durations=durations)
    reference = partly_labelled(reference, seed) if is_masked else reference
    weights = draw_weights(reference.clips, 11, seed)
    figures = replicates(output(scores), reference, weights)
    for number in (0, 5, 10):
        own, truth = picked(scores, reference, np.repeat(range(clips), weights[:, number]))
        if len(truth.events):
            expected = assess(output(own), truth, resamples=0).summary()
            assert {k: v[number] for k, v in figures.items()} == pytest.approx(expected, abs=1e-6)


@settings(max_examples=8)
@given(seeds, st.sampled_from([20, 90]))
def test_a_class_is_judged_as_if_only_its_labelled_clips_were_there(seed, clips):
    scores, reference = detection_case(seed, clips)
    reference = partly_labelled(reference, seed)
    rows = assess(output_of(scores), reference, resamples=0).per_class()[1:]
    grid = [Smoothing(1), Smoothing(5)], (0.5, 0.1, 0.3, 0.9)
    for label, tuned in enumerate(tune_decoding(scores, reference, *grid)):
        own, truth = picked(scores, reference, np.flatnonzero(reference.labelled[:, label]))
        truth = replace(truth, labelled=None)
        expected = assess(output_of(own), truth, resamples=0).per_class()[1 + label]
        assert rows[label] == pytest.approx(expected, abs=1e-9)
        assert tuned == tune_decoding(own, truth, *grid)[label]


def test_resamples_follow_the_seed_and_the_names():
    names = [f"{n}.wav" for n in range(30)]
    weights = draw_weights(names, 200)
    assert (weights.sum(0) == 30).all()
    assert np.array_equal(weights[::-1], draw_weights(names[::-1], 200))
    assert not np.array_equal(weights, draw_weights(names, 200, seed=1))


def test_the_interval_is_as_wide_as_theory_says():
    """With one event and one detection in each clip, F1 is a binomial share."""
    truth = Events.from_rows((clip, 0, 1, 2) for clip in range(400))
    found = replace(truth, offset=truth.offset + truth.clip % 2)
    reference = Reference(list(map(str, range(400))), ["owl"], truth, None)
    half = 1.96 * (0.25 / 400) ** 0.5
    assert assess(SystemOutput(found), reference).results() == pytest.approx(
        {"event_f1": 0.5, "event_f1_low": 0.5 - half, "event_f1_high": 0.5 + half}, abs=0.006
    )
