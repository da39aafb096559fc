"""The part of a method that logs its figures, and knows which of them counts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from sedmeta.audio.frontend import FrontEnd
from sedmeta.callbacks.logging import log_step
from sedmeta.core.errors import require, suggestion
from sedmeta.methods.optimization import step_plateau_schedulers
from sedmeta.methods.sized import SizedModel


class ReportingModel(SizedModel):
    """Logs at the optimiser's step, which stays right after a resume. See `Method`."""

    monitor: str
    """The metric that picks the best checkpoint."""
    keeps_raw_scores = False
    """Whether a test keeps the network's own scores, for `write_test_outputs` and ensembles."""

    def __init__(
        self,
        backbone: nn.Module,
        frontend: FrontEnd,
        monitor: str | None,
        monitor_mode: Literal["max", "min"] | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, frontend, **kwargs)
        if monitor:
            self.monitor = monitor if "/" in monitor else f"val/{monitor}"
        is_loss = getattr(self, "monitor", "").endswith("loss")
        self.monitor_mode = monitor_mode or ("min" if is_loss else "max")
        self.results: dict[str, float] = {}
        """The figures of the last validation or test."""

    @property
    def metric_names(self) -> list[str]:
        """The keys of a validation's `results`."""
        return []

    def require_known_metric(self, name: str, also: Sequence[str] = ()) -> None:
        """Refuse a `name` that is neither a validation metric, the training loss nor in `also`."""
        known = [*(f"val/{own}" for own in self.metric_names), "train/loss", *also]
        require(
            name in known,
            f"There is no metric {name} to monitor.{suggestion(name, known)} "
            f"There are: {', '.join(dict.fromkeys(known))}.",
        )

    def latest(self, name: str) -> float:
        """The last value of a validation metric, or of anything that was logged."""
        if name.startswith("val/") and name.removeprefix("val/") in self.results:
            return self.results[name.removeprefix("val/")]  # Lightning's copy is rounded
        logged = self.trainer.callback_metrics
        name = name if name in logged else name.removeprefix("val/")
        self.require_known_metric(name, list(logged))
        return float(logged[name])

    def report(self, values: Mapping[str, Tensor | float]) -> None:
        """Log a training step's numbers, and its vectors as histograms."""
        vectors = {
            name: value.double().cpu().numpy()
            for name, value in values.items()
            if isinstance(value, Tensor) and value.dim()
        }
        numbers = {name: float(value) for name, value in values.items() if name not in vectors}
        self.trainer.callback_metrics.update(_exact(numbers))
        self.trainer.progress_bar_metrics["train/loss"] = numbers["train/loss"]
        log_step(self.loggers, numbers, vectors, self.global_step)  # type: ignore[arg-type]

    def report_evaluation(self, values: Mapping[str, Tensor | float]) -> None:
        """Log a validation's or test's figures, which are the same on every rank."""
        self.results = {name: float(value) for name, value in values.items()}
        prefix = "test" if self.trainer.testing else "val"
        named = {f"{prefix}/{name}": value for name, value in self.results.items()}
        self.log_dict({**_exact(named), "step": float(self.global_step)}, rank_zero_only=True)
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            step_plateau_schedulers(self)  # type: ignore[arg-type]

    def score_ensemble(self, others: Sequence[Self]) -> None:
        """Make `results` those of the mean raw scores of this model's last test and the others'."""
        raise NotImplementedError

    def write_test_outputs(self, folder: Path) -> None:
        """Whatever the last test produced besides its metrics."""


def _exact(values: Mapping[str, float]) -> dict[str, Any]:
    return {name: torch.tensor(value, dtype=torch.float64) for name, value in values.items()}
