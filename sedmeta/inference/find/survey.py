"""What the marks say of the audio around them: the examples, and where the event is absent."""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.core.errors import some_of
from sedmeta.inference.find.analysis import FRAMES_PER_EVENT, Analysis
from sedmeta.inference.find.candidates import excerpt, strength
from sedmeta.inference.find.examples import Mark, Search
from sedmeta.inference.find.judge import are_twins, distance, nearest_other
from sedmeta.inference.find.likeness import (
    aligned,
    correlations,
    cut_templates,
    levels,
    middles,
    shapes,
)
from sedmeta.inference.find.material import Material, centres, covered

log = logging.getLogger(__name__)

UNLIKE, LIKE, TWIN = 0.4, 0.7, 0.85  # shares of the examples' correlation with each other
_MOST_TEMPLATES, _MOST_PEAKS = 8, 200
_ENOUGH_EXAMPLES = 3
_LONE_LIKENESS = 0.6  # taken for one example that has no close match
_CLOSE_MATCH = 0.75  # the correlation at which a sound may stand in for a missing example
_HISS = 8.0  # a contrast that steady noise does not reach
_SEEN_FRAMES = 10 * FRAMES_PER_EVENT  # on each side of a lone mark


class Survey:
    """The material around a search's marks. All spans are `(count, 2)`, in its frames.

    Attributes:
        spans: Of the examples.
        alike: The correlation of one of the less typical examples with its best match among them.
        likeness: `(frames,)`: the best correlation with an example.
        marked: `(frames,)`: under a mark of any kind.
        gaps: `(frames,)`: between marks, and taken to be without the event.
        lookalikes: The places in the gaps that look most like an example.
        wrong: The spans that were rejected, or have another label.
    """

    def __init__(self, search: Search, band: Sequence[float] | None = None) -> None:
        self.search, self.analysis = search, Analysis.for_examples(search.examples, band)
        self.material = Material(self.analysis, search.examples + search.rejected + search.others)
        self.contrast = self.material.contrast
        self.level = levels(self.contrast)
        marks = search.examples + search.rejected + search.others + search.unknown
        self.marked = self._frames(marks, margin=1)
        self.gaps = self._frames(search.surveyed) & ~self.marked
        self._compare(self.material.spans(search.examples))
        if 2 * self._are_faint(_HISS).sum() > len(self.spans):
            log.warning(
                f"Little or nothing stands out in the marks at {some_of(search.examples, 3)}. "
                "Check their times, band and channel."
            )
        if len(self.spans) < _ENOUGH_EXAMPLES:
            self._make_up_examples()
        else:
            self._set_strays_aside()
        self._spare_unmarked_events()
        wrong = np.vstack([self.material.spans(search.rejected), self._other_labels()])
        self.wrong = wrong[~covered(len(self.level), self.spans)[centres(wrong)]]

    def shapes(self, spans: np.ndarray) -> np.ndarray:
        """Unit vectors `(spans, width)`, each cut where a template fits best."""
        return shapes(self.level, aligned(self.matches, self.templates, spans))

    def peaks(self, among: np.ndarray) -> np.ndarray:
        """Empty spans at the unmarked frames that look most like an example, the best first."""
        is_peak = self.likeness == maximum_filter1d(self.likeness, FRAMES_PER_EVENT + 1)
        is_peak &= among & ~maximum_filter1d(self.marked, 3) & (self.likeness > 0.05)
        peaks = np.flatnonzero(is_peak)
        peaks = peaks[np.argsort(-self.likeness[peaks], kind="stable")[:_MOST_PEAKS]]
        return np.c_[peaks, peaks]

    def unlike(self, share: float) -> np.ndarray:
        """`(frames,)`: in no sound that has this `share` of the examples' correlation."""
        return maximum_filter1d(self.likeness, FRAMES_PER_EVENT + 3) < share * self.alike

    def negatives(self) -> list[Mark]:
        """Stretches without the event: the wrong ones, then look-alikes, the closest first."""
        lookalikes = aligned(self.matches, self.templates, self.lookalikes)
        return self.material.marks(np.vstack([self.wrong, lookalikes]))

    def _frames(self, marks: Sequence[Mark], margin: int = 0) -> np.ndarray:
        return covered(len(self.contrast), self.material.spans(marks), margin)

    def _compare(self, spans: np.ndarray) -> None:
        """Take `spans` as the examples, and compare them with each other and all the material."""
        by_length = spans[np.argsort(np.diff(spans)[:, 0], kind="stable")]
        chosen = by_length[evenly_spaced(_MOST_TEMPLATES, len(spans))]
        self.spans, self.templates = spans, cut_templates(self.level, chosen)
        self.matches = correlations(self.level, self.templates)
        self.likeness, self.vectors = self.matches.max(0), self.shapes(spans)
        mutual = np.array([self.matches[:, middle].max(1) for middle in middles(chosen)])
        best = np.sort((mutual - 2 * np.eye(len(chosen))).max(1))
        self.alike = best[: len(best) // 2 + 1].mean() if len(best) > 1 else _LONE_LIKENESS
        self.lookalikes = self.peaks(self.gaps)

    def _make_up_examples(self) -> None:
        """The closest matches show how the event varies, and its neighbours what it is not."""
        best = self.peaks(~self.marked)[:4]
        best = best[self.likeness[best[:, 0]] > _CLOSE_MATCH]
        more = aligned(self.matches, self.templates, best).clip(0, len(self.level))
        self.marked |= covered(len(self.level), more, margin=1)
        self.gaps = ~self.marked & (self.gaps | covered(len(self.level), self.spans, _SEEN_FRAMES))
        self._compare(np.vstack([self.spans, more]))

    def _are_faint(self, most: float = np.inf) -> np.ndarray:
        """`(examples,)`: hardly stronger than any stretch of the material, and under `most`."""
        parts = np.array_split(self.contrast, max(1, len(self.contrast) // FRAMES_PER_EVENT))
        usual = np.median([strength(part) for part in parts[evenly_spaced(100, len(parts))]])
        own = np.array([strength(excerpt(self.contrast, span)) for span in self.spans])
        return own < min(1.5 * usual, most)

    def _set_strays_aside(self) -> None:
        """A stray is far from the other examples, and is empty or like what is not marked."""
        apart = nearest_other(self.vectors)
        is_odd = (apart > max(0.3, 2.5 * np.median(apart))) & (apart >= np.quantile(apart, 0.8))
        is_stray = self._are_faint()
        if not self._are_twins(self.lookalikes, self.vectors[~is_odd]).any():
            is_stray |= distance(self.vectors, self.shapes(self.lookalikes)) < apart / 2
        is_stray &= is_odd
        if is_stray.any():
            log.warning(
                "Set aside, as more like what is not marked than like the other examples: "
                f"{some_of(self.material.marks(self.spans[is_stray]))}."
            )
            self._compare(self.spans[~is_stray])

    def _are_twins(self, spans: np.ndarray, examples: np.ndarray, leeway: float = 1) -> np.ndarray:
        return are_twins(self.shapes(spans), examples, leeway)

    def _spare_unmarked_events(self) -> None:
        """Unless every event between the marks is surely marked, only the unlike is background."""
        twins = self._are_twins(self.lookalikes, self.vectors)
        is_lone = len(self.search.examples) < _ENOUGH_EXAMPLES
        if is_lone or not self.search.complete or twins.sum() >= 3:
            self.gaps &= self.unlike(UNLIKE if is_lone else LIKE if twins.any() else TWIN)
            self.lookalikes = self.lookalikes[self.gaps[centres(self.lookalikes)] & ~twins]

    def _other_labels(self) -> np.ndarray:
        """Without the odd event that is this one under a wrong label."""
        spans = self.material.spans(self.search.others)
        twins = self._are_twins(spans, self.vectors, leeway=2)
        return spans[~twins] if 2 * twins.sum() <= len(self.search.examples) else spans
