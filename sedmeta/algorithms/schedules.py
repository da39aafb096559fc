"""Learning-rate schedules that are closed-form functions of the step."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer, RAdam
from torch.optim.lr_scheduler import LRScheduler

from sedmeta.core.errors import require


def cosine_decay(step: int, steps: int) -> float:
    """From 1 at step 0 to 0 after `steps`."""
    return (1 + math.cos(math.pi * step / steps)) / 2


def gaussian_ramp(step: int, steps: float) -> float:
    """From nearly 0 to 1 after `steps`, as in Mean Teacher (Tarvainen and Valpola, 2017)."""
    return math.exp(-5 * (1 - step / steps) ** 2) if step < steps else 1.0


def adam_rates(optimizer: Optimizer, parameters: Sequence[Tensor]) -> Tensor:
    """`(weights,)`: what Adam now multiplies each one's gradient by; zero before its first step."""
    groups = {p: group for group in optimizer.param_groups for p in group["params"]}
    require(
        isinstance(optimizer, Adam | RAdam), "inner_rate adam needs Adam, AdamW or RAdam to follow."
    )
    rates = []
    for parameter in parameters:
        if state := optimizer.state.get(parameter):
            group = groups[parameter]
            squares = state["exp_avg_sq"] / (1 - group["betas"][1] ** state["step"].double())
            rates.append(group["lr"] / (squares.sqrt() + group["eps"]).flatten())
        else:
            rates.append(parameter.new_zeros(parameter.numel()))
    return torch.cat(rates)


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
