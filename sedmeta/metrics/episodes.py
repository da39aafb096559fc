"""Few-shot metrics. Each takes scores `(tasks, queries, ways)` and labels `(queries,)`."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics import Metric


def accuracy(scores: Tensor, labels: Tensor) -> Tensor:
    """`(tasks,)`."""
    return (scores.argmax(-1) == labels).double().mean(-1)


def mean_average_precision(scores: Tensor, labels: Tensor) -> Tensor:
    """`(tasks,)`: how well each class's score ranks the task's queries, averaged over classes."""
    for_own_class = scores[:, :, labels]  # [t, i, j]: query i's score for query j's class
    ranked_ahead = for_own_class >= for_own_class.diagonal(dim1=1, dim2=2)[:, None]
    same_class = labels[:, None] == labels
    precision = (ranked_ahead & same_class).sum(1).double() / ranked_ahead.sum(1).clamp(min=1)
    class_share = 1 / same_class.sum(0).double()
    return precision @ class_share / class_share.sum()


def macro_precision(scores: Tensor, labels: Tensor) -> Tensor:
    """`(tasks,)`. A class that is never predicted counts as 0."""
    predicted = F.one_hot(scores.argmax(-1), scores.shape[-1]).double()
    correct = predicted * F.one_hot(labels, scores.shape[-1])
    return (correct.sum(1) / predicted.sum(1).clamp(min=1)).mean(-1)


class _MeanOverTasks(Metric):
    higher_is_better = True
    full_state_update = False
    moments: Tensor  # the number of tasks, and the sums of their values and squares

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_state("moments", torch.zeros(3, dtype=torch.float64), dist_reduce_fx="sum")

    @staticmethod
    def per_task(scores: Tensor, labels: Tensor) -> Tensor:
        """Each task's figure, `(tasks,)`."""
        raise NotImplementedError

    def update(self, scores: Tensor, labels: Tensor) -> None:
        """Add tasks: scores `(tasks, queries, ways)` and labels `(queries,)`."""
        values = self.per_task(scores, labels)
        self.moments = self.moments + torch.stack([values**0, values, values**2]).sum(1)

    def compute(self) -> Any:
        """The mean over all tasks so far."""
        return self.moments[1] / self.moments[0]


class EpisodeAccuracy(_MeanOverTasks):
    """Computes the mean over tasks, and the half-width of its 95% interval."""

    per_task = staticmethod(accuracy)

    def compute(self) -> tuple[Tensor, Tensor]:
        """The mean accuracy, and the half-width of its 95% interval."""
        tasks, total, squares = self.moments
        variance = (squares - total**2 / tasks).clamp(min=0) / (tasks - 1).clamp(min=1)
        return total / tasks, 1.96 * (variance / tasks).sqrt()


class EpisodeMAP(_MeanOverTasks):
    """The mean over tasks of their mean average precision."""

    per_task = staticmethod(mean_average_precision)


class EpisodeMacroPrecision(_MeanOverTasks):
    """The mean over tasks of their precision, averaged over classes."""

    per_task = staticmethod(macro_precision)
