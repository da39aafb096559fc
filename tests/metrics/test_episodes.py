import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchmetrics.functional.classification import (
    multiclass_average_precision,
    multiclass_precision,
)

from sedmeta.metrics import EpisodeAccuracy, EpisodeMacroPrecision, EpisodeMAP


@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 4))
def test_metrics_equal_torchmetrics_task_by_task(seed, ways, queries):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.randint(5, (7, ways * queries, ways), generator=generator) / 5  # many ties
    labels = torch.arange(ways).repeat(queries)
    metrics = EpisodeAccuracy(), EpisodeMAP(), EpisodeMacroPrecision()
    for metric in metrics:
        for part in scores.split([3, 0, 4]):
            metric.update(part, labels)
    accuracy, interval = map(float, metrics[0].compute())
    mean_ap, precision = (float(metric.compute()) for metric in metrics[1:])

    accuracies = (scores.argmax(-1) == labels).double().mean(1)
    assert accuracy == pytest.approx(float(accuracies.mean()))
    assert interval == pytest.approx(1.96 * float(accuracies.std()) / 7**0.5, abs=1e-7)
    for ours, theirs in [
        (mean_ap, multiclass_average_precision),
        (precision, multiclass_precision),
    ]:
        expected = sum(theirs(task, labels, ways, average="macro") for task in scores) / 7
        assert ours == pytest.approx(float(expected), abs=1e-6)
