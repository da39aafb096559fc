"""Moving the teacher towards the student."""

from typing import Any

import torch
from lightning import Callback, Trainer


class TeacherEMA(Callback):
    """Keeps no state: the decay follows from the step, so a resume cannot wipe the teacher."""

    def __init__(self, decay: float) -> None:
        self.decay = decay

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        decay = min(1 - 1 / (trainer.global_step + 1), self.decay)
        step = pl_module.teacher_step
        torch._foreach_lerp_(step.teacher.parameters, step.student.parameters, 1 - decay)
