"""A learnt search for one kind of event, which needs its examples no more."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sedmeta._utils.parallel import read_ahead
from sedmeta.inference.find.analysis import Analysis
from sedmeta.inference.find.background import blocks
from sedmeta.inference.find.candidates import band, candidates, excerpt, strength
from sedmeta.inference.find.examples import Mark, Track
from sedmeta.inference.find.judge import Judge
from sedmeta.inference.find.likeness import aligned, correlations, levels, shapes
from sedmeta.inference.find.material import covered
from sedmeta.inference.find.network import Network

# The same for every search, so that a confidence means the same. See docs/find.md for their source.
_WEIGHTS = {"inside": 1.25, "doubt": -2.9, "wide_doubt": -5.1, "weather_lead": 1.85, "echo": -2.8}
_BIAS = -0.2


class Found(NamedTuple):
    """An event, and how sure the search is of it."""

    mark: Mark
    confidence: float


@dataclass(frozen=True)
class Finder:
    """The network proposes events, and the judge compares each with the examples."""

    label: str
    channels: tuple[int | None, ...]
    analysis: Analysis
    network: Network
    templates: list[np.ndarray]
    judge: Judge
    echo_frames: float  # after an event, within which a fainter one is likely its echo

    def find(self, track: Track, threshold: float) -> Iterator[Found]:
        """The events above `threshold`, in order."""
        step = self.analysis.frame_seconds
        for contrast, first, own in read_ahead(blocks(self.analysis, track)):
            probabilities = self.network(contrast)
            spans = candidates(probabilities)
            confidences = self.rate(contrast, probabilities, spans)
            for span, confidence in zip(spans, confidences, strict=True):
                if confidence > threshold and first + int(span.mean()) in own:
                    hertz = band(excerpt(contrast, span), self.analysis)
                    onset, offset = ((first + span) * step).tolist()
                    yield Found(Mark(track, onset, offset, *hertz), float(confidence))

    def rate(
        self, contrast: np.ndarray, probabilities: np.ndarray, spans: np.ndarray
    ) -> np.ndarray:
        """`(spans,)`: the confidence of each of the network's candidates."""
        if not len(spans):
            return np.zeros(0)
        evidence = self.evidence(contrast, probabilities, spans)
        total = sum(weight * evidence[name] for name, weight in _WEIGHTS.items())
        return expit(total + _BIAS)

    def evidence(
        self, contrast: np.ndarray, probabilities: np.ndarray, spans: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The measures `(spans,)` that a confidence is made of."""
        frames = (excerpt(probabilities, span) for span in spans)
        summaries = np.array([(own[:, 0].mean(), own[:, 1].max()) for own in frames], float)
        inside, centre = logit(summaries.clip(0.01, 0.99)).T
        echo = self._are_echoes(contrast, spans, centre)
        judged = self.judge.evidence(self.shapes(contrast, spans))
        return {"inside": inside, "echo": echo, **judged}

    def shapes(self, contrast: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """Unit vectors `(spans, width)`. Frames far from any span, as most are, are cut out."""
        near = covered(len(contrast), spans, margin=max(map(len, self.templates)))
        level = levels(contrast[near])
        spans = spans - np.cumsum(~near)[spans[:, :1].astype(int)]
        return shapes(level, aligned(correlations(level, self.templates), self.templates, spans))

    def _are_echoes(
        self, contrast: np.ndarray, spans: np.ndarray, centres: np.ndarray
    ) -> np.ndarray:
        times = spans.mean(1)
        loudness = np.array([strength(excerpt(contrast, span)) for span in spans])
        source = np.where(centres > 0, loudness, 0)
        earliest = np.searchsorted(times, times - self.echo_frames)
        return loudness < [source[first:own].max(initial=0) for own, first in enumerate(earliest)]
