"""Learning-rate schedules that are closed-form functions of the step."""

import math
from collections.abc import Callable
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler


def cosine_decay(step: int, steps: int) -> float:
    """From 1 at step 0 to 0 after `steps`."""
    return (1 + math.cos(math.pi * step / steps)) / 2


def gaussian_ramp(step: int, steps: float) -> float:
    """From nearly 0 to 1 after `steps`, as in Mean Teacher (Tarvainen and Valpola, 2017)."""
    return math.exp(-5 * (1 - step / steps) ** 2) if step < steps else 1.0


class FactorSchedule(LRScheduler):
    """Each group's rate is its `initial_lr` times `factor(step)`.

    The step is all its state, so a run that resumes with a greater length stretches the schedule.
    A group that joins later, or whose rate someone else sets, follows the schedule from that rate.
    """

    def __init__(self, optimizer: Optimizer, factor: Callable[[int], float]) -> None:
        self.factor = factor
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        """The groups' rates for the step that comes next."""
        factor = self.factor(self.last_epoch)
        for group in self.optimizer.param_groups:
            if self.last_epoch and group["lr"] != group.get("scheduled_lr"):
                group["initial_lr"] = group["lr"] / (self.factor(self.last_epoch - 1) or 1)
            group["scheduled_lr"] = group["initial_lr"] * factor
        return [group["scheduled_lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        """The step."""
        return {"last_epoch": self.last_epoch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go to the stored step, under this run's `factor`. The optimiser's state comes first."""
        self.last_epoch = state_dict["last_epoch"]
        for group, rate in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
            group["lr"] = rate
        self._last_lr = [group["lr"] for group in self.optimizer.param_groups]
