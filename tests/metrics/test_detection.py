import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import median_filter

from sedmeta.core.errors import SedmetaError
from sedmeta.core.events import Events, FrameScores, Reference, SystemOutput
from sedmeta.core.thresholding import events_above
from sedmeta.metrics import PSDS1, PSDS2, EventF1
from sedmeta.metrics.confusion import event_confusion
from sedmeta.metrics.event_f1 import count_events
from sedmeta.metrics.intervals import meeting_pairs
from sedmeta.metrics.scoring import score_output
from sedmeta.metrics.task5 import count_recording
from sedmeta.postprocess.smoothing import Smoothing, smoothed
from sedmeta.postprocess.tuning import tune_decoding
from tests.generated import detection_case
from tests.reference.decoding import boxes

seeds = st.integers(0, 10**6)


def output_of(scores, threshold=0.5):
    return SystemOutput(events_above(scores, [threshold] * scores.values.shape[1]), scores)


def assert_same_figures(output, reference, scorer):
    ours, theirs = score_output(output, reference), score_output(output, reference, scorer)
    assert ours.summary() == pytest.approx(theirs.summary(), abs=1e-9)
    for own, other in zip(ours.per_class(), theirs.per_class(), strict=True):
        assert own == pytest.approx(other, abs=1e-9)
    return ours.summary()


@given(seeds, st.sampled_from([None, 2, 10]), st.integers(1, 4))
def test_frame_scores_equal_sed_scores_eval(seed, levels, classes):
    scores, reference = detection_case(seed, classes=classes, levels=levels)
    assert_same_figures(output_of(scores), reference, "sed_scores_eval")


def test_enough_clips_to_pass_the_false_positive_limit_equal_sed_scores_eval():
    scores, reference = detection_case(0, clips=150, classes=6)
    assert min(assert_same_figures(output_of(scores), reference, "sed_scores_eval").values()) > 0.2


@settings(max_examples=6)
@given(seeds, st.sampled_from(["psds_eval", "sed_scores_eval"]))
def test_operating_points_equal_both_scorers(seed, scorer):
    scores, reference = detection_case(seed)
    points = [output_of(scores, threshold).events for threshold in (0.2, 0.5, 0.7, 0.9)]
    assert_same_figures(SystemOutput(points[1], operating_points=points), reference, scorer)


@pytest.mark.parametrize("scorer", ["psds_eval", "sed_scores_eval"])
def test_events_with_confidences_equal_both_scorers(scorer):
    scores, reference = detection_case(1, levels=5)
    assert_same_figures(SystemOutput(output_of(scores, 0.4).events), reference, scorer)


def test_psds_evals_fifty_thresholds_are_exact_on_coarse_scores():
    scores, reference = detection_case(2, clips=5, levels=4)
    assert_same_figures(output_of(scores), reference, "psds_eval")


def test_a_class_that_is_never_detected_counts_as_zero():
    truth = Events.from_rows([(0, 0, 1, 2), (0, 1, 3, 4)])
    assert count_events(Events.from_rows([(0, 0, 1, 2)]), truth, 3).macro_f1 == 0.5


def test_matching_is_the_best_possible_and_not_greedy():
    truth = Events.from_rows([(0, 0, 1.0, 1.1), (0, 0, 1.25, 1.35)])
    found = Events.from_rows([(0, 0, 1.12, 1.2), (0, 0, 0.85, 0.95)])
    assert count_events(found, truth, 1).macro_f1 == 1


def test_the_torchmetrics_classes_take_batches():
    scores, reference = detection_case(3)
    values = torch.from_numpy(scores.values).view(12, 40, 3)
    rows = reference.events.rows()
    events = [
        [(on, off, label) for c, label, on, off, _ in rows if c == clip] for clip in range(12)
    ]
    metrics = {"event_f1": EventF1(3, 0.064), "psds1": PSDS1(0.064), "psds2": PSDS2(0.064)}
    for part in (slice(5), slice(5, 12)):
        metrics["event_f1"].update(values[part], events[part])
        for name in ("psds1", "psds2"):
            metrics[name].update(values[part], events[part], reference.durations[part])
    expected = score_output(output_of(scores), reference)
    assert {name: float(metric.compute()) for name, metric in metrics.items()} == expected.summary()
    assert metrics["event_f1"].per_class().tolist() == expected.counts.f1.tolist()
    assert metrics["psds2"].curves().per_class[1].area == expected.psds["psds2"].per_class[1].area

    values[4, 7, 1] = torch.nan
    with pytest.raises(SedmetaError, match=r"clip 4 .* NaN"):
        metrics["psds1"].update(values, events)


@given(seeds, st.lists(st.integers(1, 12), min_size=1, max_size=5))
def test_the_median_filter_stays_within_each_clip(seed, lengths):
    clips = [np.random.default_rng(seed).random((length, 2)) for length in lengths]
    scores = FrameScores(np.concatenate(clips), None, None, np.array(lengths))
    for label, window in enumerate([3, 9]):
        margin = window // 2
        padded = (np.pad(clip[:, label], margin, "symmetric") for clip in clips)
        expected = np.concatenate([median_filter(line, window)[margin:-margin] for line in padded])
        np.testing.assert_array_equal(
            smoothed(scores, [Smoothing(3), Smoothing(9)]).values[:, label], expected
        )


def test_tuning_finds_the_best_of_its_grid():
    scores, reference = detection_case(4, clips=30)
    grid = [
        (Smoothing(window), threshold) for window in (1, 3, 9) for threshold in (0.5, 0.3, 0.95)
    ]

    def f1(choices):
        windows, thresholds = zip(*choices, strict=True)
        return count_events(
            events_above(smoothed(scores, windows), thresholds), reference.events, 3
        ).f1

    tuned = tune_decoding(scores, reference, [Smoothing(n) for n in (1, 3, 9)], (0.5, 0.3, 0.95))
    np.testing.assert_array_equal(f1(tuned), np.max([f1([choice] * 3) for choice in grid], axis=0))


@given(seeds, st.integers(1, 5), st.sampled_from([(0.2, 0), (0, 2)]), st.sampled_from([None, 4]))
def test_boxes_equal_a_plain_loop_over_each_clip(seed, frames, limits, levels):
    scores, _ = detection_case(seed, clips=3, classes=1, levels=levels)
    expected = [boxes(clip, frames, *limits) for clip in scores.values.reshape(3, -1)]
    np.testing.assert_allclose(
        smoothed(scores, [Smoothing(frames, *limits)]).values[:, 0],
        np.concatenate(expected),
        atol=1e-6,
    )


def test_a_box_spans_a_shallow_dip_and_not_a_deep_one():
    line = np.repeat([0, 0.9, 0.7, 0.8, 0.05, 0.3, 0], 6)
    boxed = smoothed(FrameScores.uniform(line[None, :, None], 1), [Smoothing(3, merge_ratio=2)])
    np.testing.assert_allclose(boxed.values[:, 0], np.repeat([0, 0.8, 0.8, 0.8, 0, 0.3, 0], 6))


@settings(max_examples=8)
@given(seeds, st.sampled_from(["psds_eval", "sed_scores_eval"]))
def test_overlapping_windows_join_only_at_thresholds_that_both_pass(seed, scorer):
    _, reference = detection_case(seed, clips=4)
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 9, 40) / 4
    windows = Events(
        rng.integers(0, 4, 40),
        rng.integers(0, 3, 40),
        starts,
        starts + rng.integers(1, 6, 40) / 4,
        rng.integers(1, 6, 40) / 5,
    )
    assert_same_figures(SystemOutput(windows.merged(), unmerged=windows), reference, scorer)


def calls_in_rain(calls, seed=0):
    """One recording. The scores drift, so that most detections span a great many calls."""
    rows = [(0, 0, n, n + 0.5) for n in range(calls)] + [(0, 1, 0, calls), (0, 2, 0, 1)]
    drift = np.linspace(0, 1, 4 * calls)[:, None]
    values = drift + np.random.default_rng(seed).random((4 * calls, 3)) / calls * 8
    reference = Reference(["a"], list("abc"), Events.from_rows(rows), np.array([3600.0]))
    return FrameScores.uniform(values[None], 0.25), reference


@pytest.mark.parametrize("seed", range(3))
def test_detections_that_span_many_events_equal_sed_scores_eval(seed):
    scores, reference = calls_in_rain(60, seed)
    assert_same_figures(output_of(scores), reference, "sed_scores_eval")


def test_memory_stays_linear_when_one_event_spans_thousands():
    def peak(calls):
        scores, reference = calls_in_rain(calls)
        truth, spans = reference.events, np.c_[reference.events.onset, reference.events.offset]
        tracemalloc.start()
        score_output(output_of(scores), reference)
        score_output(SystemOutput(truth), reference)
        assert event_confusion(truth, truth, 3).trace() == len(truth)
        count_recording(spans, spans, spans)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(4000) < 15 * peak(400)


@given(*[st.lists(st.tuples(*[st.integers(0, 4)] * 3), max_size=12)] * 2)
def test_meeting_pairs_equal_a_comparison_of_each_with_each(left, right):
    left, right = ([(g % 2, a, a + n) for g, a, n in side] for side in (left, right))
    pairs = meeting_pairs(*(tuple(np.reshape(side, (-1, 3)).T) for side in (left, right)))
    assert sorted(zip(*pairs, strict=True)) == [
        (i, j)
        for i, a in enumerate(left)
        for j, b in enumerate(right)
        if a[0] == b[0] and a[1] <= b[2] and b[1] <= a[2]
    ]
