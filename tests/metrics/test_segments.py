import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sedmeta.core.errors import SedmetaError
from sedmeta.core.events import Events, FrameScores, Reference, SystemOutput
from sedmeta.metrics import MeanPartialAUC, SegmentF1, official
from sedmeta.metrics.assessment import assess
from sedmeta.metrics.older_pandas import as_in_pandas_2
from sedmeta.metrics.segments import segment_figures
from tests.generated import detection_case
from tests.metrics.test_detection import output_of, seeds


@given(
    seeds,
    st.sampled_from([None, 2, 10]),
    st.sampled_from([0.064, 0.1, 0.25, 1.7]),
    st.sampled_from([(1.0, 0.1), (0.3, 0.1), (2.5, 0.37), (0.1, 1.0)]),
)
def test_frame_scores_equal_sed_scores_eval(seed, levels, frame_seconds, options):
    import sed_scores_eval as tool

    (seconds, max_fpr), rng = options, np.random.default_rng(seed)
    scores, reference = detection_case(seed, 6, 20, levels=levels, frame_seconds=frame_seconds)
    # Clips end before or after their frames, events end on segments' edges, and a class is absent.
    truth = reference.events[reference.events.label != 1]
    truth = replace(truth, onset=truth.onset.round(1), offset=truth.offset.round(1) + 0.1).merged()
    durations = (20 * frame_seconds * rng.uniform(0.9, 1.6, 6)).round(rng.integers(1, 4))
    reference, output = replace(reference, events=truth, durations=durations), output_of(scores)
    inputs = official.sed_scores_eval_inputs(tool, output, reference, [0, 2])
    judge, length = tool.segment_based, {"segment_length": seconds}
    with warnings.catch_warnings(action="ignore"), as_in_pandas_2():
        expected = (
            judge.fscore(*inputs, 0.5, **length)[0],
            judge.best_fscore(*inputs, **length)[0],
            judge.auroc(*inputs, max_fpr=max_fpr, **length)[0],
        )
    figures = segment_figures(output, reference, None, seconds, max_fpr)
    for ours, theirs in zip(figures, expected, strict=True):
        np.testing.assert_allclose(ours, [theirs["0"], np.nan, theirs["2"]], atol=1e-9)


@pytest.mark.parametrize("kind", ["frames", "confidences", "operating points", "nothing"])
def test_every_kind_of_output_equals_sed_scores_eval(kind):
    scores, reference = detection_case(1, clips=100, levels=7)
    points = [output_of(scores, threshold).events for threshold in (0.2, 0.5, 0.7)]
    output = {
        "frames": output_of(scores),
        "confidences": SystemOutput(points[1], unmerged=Events.joined(points)),
        "operating points": SystemOutput(points[1], operating_points=points),
        "nothing": SystemOutput(Events.from_rows([])),
    }[kind]
    ours, theirs = (
        assess(output, reference, s, resamples=0) for s in ("sedmeta", "sed_scores_eval")
    )
    assert len(ours.summary()) == 6
    assert ours.summary() == pytest.approx(theirs.summary(), abs=1e-9)


def test_a_case_worked_by_hand():
    values = np.r_[0.9, 0.8, 0.7, 0.1, np.full(18, 0.2)]
    scores = FrameScores.uniform(np.tile(values[:, None], 2)[None], 1.0)
    truth = Events.from_rows([(0, 0, 0, 1), (0, 0, 2.5, 3), (0, 1, 0, 22)])
    reference = Reference(["a"], ["rare", "always"], truth, np.array([22.0]))
    figures = segment_figures(output_of(scores), reference)
    np.testing.assert_allclose(figures, [[0.8, 6 / 25], [0.8, 1], [0.75, np.nan]])


def test_a_year_of_recordings_costs_only_its_events():
    truth = Events.from_rows([(0, 0, 5, 6), (0, 0, 3e9, 3e9 + 1)])
    reference = Reference(["a"], ["owl"], truth, np.array([4e9]))
    figures = segment_figures(SystemOutput(truth[np.array([1])]), reference)
    np.testing.assert_allclose(figures, [[2 / 3], [2 / 3], [0.5]])


def test_the_torchmetrics_classes_take_batches_and_masks():
    scores, reference = detection_case(3)
    values, rows = torch.from_numpy(scores.values).view(12, 40, 3), reference.events.rows()
    events = [[(on, off, k) for c, k, on, off, _ in rows if c == clip] for clip in range(12)]
    labelled = torch.arange(36).view(12, 3) % 2 == 0
    labelled[reference.events.clip, reference.events.label] = True
    metrics = SegmentF1(0.064), SegmentF1(0.064, None), MeanPartialAUC(0.064)
    expected = segment_figures(output_of(scores), replace(reference, labelled=labelled.numpy()))
    for metric, own in zip(metrics, expected, strict=True):
        for part in (slice(5), slice(5, 12)):
            metric.update(values[part], events[part], reference.durations[part], labelled[part])
        assert metric.per_class().tolist() == own.tolist()
        assert float(metric.compute()) == pytest.approx(own.mean())
    with pytest.raises(SedmetaError, match="not labelled"):
        metrics[0].update(values, events, labelled=~labelled)
