"""The audio that a search learns from: its marks' surroundings, joined end to end."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from sedmeta.audio.decoding import inspect_audio
from sedmeta.inference.find.analysis import Analysis
from sedmeta.inference.find.background import blocks
from sedmeta.inference.find.examples import Mark, Track

_FRAMES = 32_000  # in all, unless the marks need more
_LEAST_REACH = 64  # frames on each side of a mark
_SEAM = 16  # frames of background between two excerpts


class Material:
    """Contrast `(frames, bands)` of excerpts around the `marks`, and where times lie in it."""

    def __init__(self, analysis: Analysis, marks: Sequence[Mark]) -> None:
        self.step = analysis.frame_seconds
        self.excerpts: dict[Track, list[tuple[int, int, int]]] = defaultdict(list)
        parts, length = [], 0
        for track, start, stop in self._choose(marks):
            own = [
                block.contrast[block.own.start - block.first : block.own.stop - block.first]
                for block in blocks(analysis, track, start, stop)
            ]
            # The recording's last samples may fill no frame.
            missing = stop - start - sum(map(len, own))
            parts += [*own, np.ones((missing + _SEAM, len(analysis.centres)), np.float32)]
            self.excerpts[track].append((start, stop, length))
            length += stop - start + _SEAM
        self.contrast = np.concatenate(parts)

    def spans(self, marks: Iterable[Mark]) -> np.ndarray:
        """`(spans, 2)` in frames: the parts of the marks that are at hand. One each, of its own."""
        found = [
            np.clip([mark.onset / self.step, mark.offset / self.step], start, stop) - start + place
            for mark in marks
            for start, stop, place in self.excerpts.get(mark.track, ())
            if mark.onset / self.step < stop and mark.offset / self.step > start
        ]
        return np.reshape(found, (-1, 2))

    def marks(self, spans: np.ndarray) -> list[Mark]:
        """The reverse of `spans`, for those whose middles lie in an excerpt."""
        return [
            Mark(track, *((span - place + start).clip(start, stop) * self.step).tolist())
            for span in spans
            for track, excerpts in self.excerpts.items()
            for start, stop, place in excerpts
            if 0 <= span.mean() - place < stop - start - 1
        ]

    def _choose(self, marks: Sequence[Mark]) -> list[tuple[Track, int, int]]:
        """As far around each mark as the allowance of frames goes."""
        lengths = {
            track: int(inspect_audio(track.path).seconds / self.step) + 1
            for track in {mark.track for mark in marks}
        }
        in_order = sorted(marks, key=lambda m: (m.track.path, m.track.channel or 0, m.onset))
        reach = _FRAMES
        while True:
            chosen: list[tuple[Track, int, int]] = []
            for track, onset, offset, *_ in in_order:
                start = max(0, int(onset / self.step) - reach)
                stop = min(lengths[track], int(offset / self.step) + reach)
                if chosen and chosen[-1][0] == track and start <= chosen[-1][2]:
                    _, start, before = chosen.pop()
                    stop = max(stop, before)
                chosen.append((track, start, stop))
            if reach <= _LEAST_REACH or sum(stop - start for _, start, stop in chosen) <= _FRAMES:
                return chosen
            reach = reach * 3 // 4


def covered(frames: int, spans: np.ndarray, margin: int = 0) -> np.ndarray:
    """`(frames,)`: whether any of the `spans` touches each, or comes within `margin`."""
    mask = np.zeros(frames, bool)
    for start, stop in spans:
        mask[max(0, int(start) - margin) : int(np.ceil(stop)) + margin] = True
    return mask


def centres(spans: np.ndarray) -> np.ndarray:
    """`(spans,)`: the frame at the middle of each."""
    return spans.mean(1).astype(int)
