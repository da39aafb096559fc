"""Figures with their intervals, and their differences from another system's."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sedmeta.metrics.resampling import interval


@dataclass(frozen=True, kw_only=True)
class UncertainScores:
    """`replicates` holds each overall figure on every resample; nothing, if there were none."""

    replicates: dict[str, np.ndarray] = field(default_factory=dict)
    baseline: UncertainScores | None = None

    def summary(self) -> dict[str, float]:
        """The overall figures, by name."""
        raise NotImplementedError

    def against(self, baseline: UncertainScores) -> Self:
        """With differences from a system that was scored on the same clips and resamples."""
        return replace(self, baseline=baseline)

    def resample_table(self) -> list[list]:
        """A row of `replicates` for each resample, under a header. An undefined figure is None."""
        rows = enumerate(zip(*(own.tolist() for own in self.replicates.values()), strict=True))
        cells = ([n, *(None if np.isnan(value) else value for value in row)] for n, row in rows)
        return [["resample", *self.replicates], *cells]

    def results(self) -> dict[str, float]:
        """The `summary`, then each figure's `_low` and `_high`, and the same of a `_difference`."""
        own = self.summary()
        results = _with_intervals(own, self.replicates)
        if other := self.baseline:
            theirs = other.summary()
            results |= _with_intervals(
                {f"{name}_difference": own[name] - theirs[name] for name in own if name in theirs},
                {f"{k}_difference": v - other.replicates[k] for k, v in self.replicates.items()},
            )
        return results


def _with_intervals(
    figures: dict[str, float], replicates: dict[str, np.ndarray]
) -> dict[str, float]:
    results = dict(figures)
    for name in figures:
        if name in replicates and (ends := interval(replicates[name])):
            results[f"{name}_low"], results[f"{name}_high"] = ends
    return results
