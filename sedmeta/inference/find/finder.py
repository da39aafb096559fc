"""Few-shot detection of one kind of event.

The examples, as templates, propose candidates. Ridge regression on the examples and on what lies
between them then judges each one, and leaving each example out in turn places the threshold.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sedmeta._utils.subsampling import evenly_spaced
from sedmeta.inference.find.analysis import Analysis
from sedmeta.inference.find.candidates import (
    CONTEXT,
    Block,
    Spans,
    blocks,
    patches,
    propose,
    shapes,
    unit,
)
from sedmeta.inference.find.examples import Marked, Search
from sedmeta.inference.find.ridge_classifier import RidgeClassifier
from sedmeta.tables.events import Annotation

if TYPE_CHECKING:
    from sedmeta.inference.find.encoder import Encoder

_MOST_TEMPLATES = 8
_MOST_GAP_CANDIDATES = 1500
_HARD_NEGATIVES = 100  # those that an encoder describes
_WORTH_ENCODING = (
    0.1  # the least confidence, from its shape alone, of a candidate that it describes
)
_OVERLAP = 0.3  # two spans that share more of the shorter one are the same event


class Found(NamedTuple):
    """An event in a recording, with times in seconds."""

    onset: float
    offset: float
    confidence: float


def _are_one(event: Found | Annotation, onset: Any, offset: Any) -> Any:
    shared = np.minimum(offset, event.offset) - np.maximum(onset, event.onset)
    return shared > _OVERLAP * np.minimum(offset - onset, event.offset - event.onset)


def overlaps(onset: np.ndarray, offset: np.ndarray, path: Path, marks: Marked) -> np.ndarray:
    """Which spans of the recording `path` are one of the `marks`."""
    mask = np.zeros(len(onset), bool)
    for event in (event for own, event in marks if own == path):
        mask |= _are_one(event, onset, offset)
    return mask


class Finder:
    """Learns one kind of event from a search's marks, and finds it in any recording."""

    def __init__(self, search: Search, encoder: "Encoder | None" = None) -> None:
        self.search, self.analysis = search, Analysis.for_examples(search.positives)
        longest = max(event.offset - event.onset for _, event in search.positives)
        self.margin = int(2 * longest / self.analysis.frame_seconds) + 20
        self.marked_blocks = list(self._marked_blocks())
        self.templates = [self._patch(mark, whole=True) for mark in self._varied(search.positives)]

        positives, negatives = (
            self._shapes(marks) for marks in (search.positives, search.negatives)
        )
        proposed = [(path, self._propose(block)) for path, block in self.marked_blocks]
        centre = np.concatenate([spans.vectors for _, spans in proposed]).mean(0)
        paths, gaps = self._gaps(proposed, unit(positives - centre), centre)
        self.judge = RidgeClassifier.fit(
            positives, np.concatenate([negatives, gaps.vectors]), centre
        )
        self.encoder = encoder and self._fit_encoder(encoder, positives, negatives, paths, gaps)
        del self.marked_blocks

    def find(self, path: Path, threshold: float) -> list[Found]:
        """In order. Of overlapping candidates the best remains."""
        kept: list[Found] = []
        for block in blocks(self.analysis, path, self.margin):
            spans = self._propose(block)
            rows = np.column_stack(
                [spans.onset, spans.offset, self._confidence(path, spans, threshold)]
            )
            for event in map(Found._make, rows[rows[:, 2] > threshold].tolist()):
                if not kept or not _are_one(kept[-1], event.onset, event.offset):
                    kept.append(event)
                elif event.confidence > kept[-1].confidence:
                    kept[-1] = event
        return kept

    def _propose(self, block: Block) -> Spans:
        return propose(block, self.templates, self.analysis.frame_seconds)

    def _marked_blocks(self) -> Iterator[tuple[Path, Block]]:
        marks = self.search.positives + self.search.negatives
        for path in dict.fromkeys(path for path, _ in marks):
            frames = [
                int(event.onset / self.analysis.frame_seconds)
                for own, event in marks
                if own == path
            ]
            for block in blocks(self.analysis, path, self.margin):
                if any(block.own.start <= frame < block.own.stop + self.margin for frame in frames):
                    yield path, block
                if block.own.stop > max(frames):
                    break

    @staticmethod
    def _varied(marks: Marked) -> Marked:
        by_length = sorted(marks, key=lambda mark: mark[1].offset - mark[1].onset)
        return by_length[evenly_spaced(_MOST_TEMPLATES, len(marks))]

    def _patch(self, mark: tuple, whole: bool = False) -> np.ndarray:
        """Stretched to the common size or, if `whole`, in as many frames as it has."""
        path, event = mark
        start, stop = (
            np.array([time / self.analysis.frame_seconds]) for time in (event.onset, event.offset)
        )
        block = [
            block
            for own, block in self.marked_blocks
            if own == path and block.own.start <= start[0]
        ][-1]
        size = [max(3, round((stop - start)[0] * (1 + 2 * CONTEXT)))] if whole else []
        return patches(block.levels, start - block.first, stop - block.first, *size)[0]

    def _shapes(self, marks: Marked) -> np.ndarray:
        cut = [self._patch(mark) for mark in [self.search.positives[0], *marks]]
        return shapes(np.array(cut))[1:]  # the first only gives an empty list its width

    def _gaps(
        self, proposed: list[tuple[Path, Spans]], examples: np.ndarray, centre: np.ndarray
    ) -> tuple[list[Path], Spans]:
        """The candidates between the marked events, which serve as negatives."""
        search, paths, parts = self.search, [], []
        alike = (examples * unit(examples.sum(0) - examples)).sum(1).mean()
        for path, spans in proposed:
            own = [event for marked, event in search.positives if marked == path]
            first = 0 if search.exhaustive else min((event.onset for event in own), default=0)
            middle = (spans.onset + spans.offset) / 2
            between = (middle >= first) & (middle < max((event.offset for event in own), default=0))
            between &= ~overlaps(spans.onset, spans.offset, path, search.positives + search.unknown)
            if not search.exhaustive:  # what looks just like the examples is likelier one unmarked
                between &= unit(spans.vectors - centre) @ unit(examples.sum(0)) < 0.85 * alike
            parts.append(spans[between])
            paths += [path] * between.sum()
        thinned = slice(None, None, len(paths) // _MOST_GAP_CANDIDATES + 1)
        return paths[thinned], Spans.joined(parts)[np.arange(len(paths))[thinned]]

    def _fit_encoder(
        self,
        encoder: "Encoder",
        positives: np.ndarray,
        negatives: np.ndarray,
        paths: list[Path],
        gaps: Spans,
    ) -> "Encoder":
        hard = np.argsort(-self.judge(gaps.vectors))[:_HARD_NEGATIVES]
        stretches = [
            (path, event.onset, event.offset)
            for path, event in self.search.positives + self.search.negatives
        ]
        stretches += [(paths[index], gaps.onset[index], gaps.offset[index]) for index in hard]
        encoder = encoder.fitted_to(self.analysis.high_hz, stretches)
        embeddings = encoder(stretches)
        self.usual_embedding = embeddings[len(positives) :].mean(0) if len(hard) > 2 else 0.0
        both = self._joined(np.concatenate([positives, negatives, gaps.vectors[hard]]), embeddings)
        self.second_judge = RidgeClassifier.fit(
            both[: len(positives)], both[len(positives) :], np.zeros(1, np.float32)
        )
        return encoder

    def _joined(self, shapes: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [unit(shapes - self.judge.centre), unit(embeddings - self.usual_embedding)], 1
        )

    def _confidence(self, path: Path, spans: Spans, threshold: float) -> np.ndarray:
        confidence = self.judge(spans.vectors)
        likely = np.flatnonzero(confidence > min(_WORTH_ENCODING, threshold))
        if self.encoder and len(likely):
            embeddings = self.encoder(
                [(path, spans.onset[index], spans.offset[index]) for index in likely]
            )
            confidence[likely] = self.second_judge(self._joined(spans.vectors[likely], embeddings))
        return confidence
