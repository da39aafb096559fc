"""Drawing N-way K-shot tasks, as indices."""

from collections.abc import Sequence

import numpy as np


class EpisodeSampler:
    """Clips are numbered class by class, in the order of `sources`.

    Args:
        sources: For each class, the recording that each of its clips was cut from.
        separate_sources: Keep a recording out of opposite sides of a task, where its class allows.
        fixed_support: Every task has a class's first clips as support, and others as queries.
    """

    def __init__(
        self,
        sources: Sequence[Sequence[str]],
        ways: int,
        shots: int,
        queries: int,
        separate_sources: bool,
        fixed_support: bool = False,
    ) -> None:
        self.ways, self.shots, self.queries = ways, shots, queries
        self.fixed_support = fixed_support
        self.sizes = np.array([len(names) for names in sources])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.sources = np.concatenate(
            [
                np.unique(names, return_inverse=True)[1] if separate_sources else range(len(names))
                for names in sources
            ]
        )

    def draw(self, rng: np.random.Generator, tasks: int) -> tuple[np.ndarray, ...]:
        """Classes `(tasks, ways)`, support `(tasks, ways * shots)` and query clips, by label."""
        classes = rng.random((tasks, len(self.sizes))).argsort(1)[:, : self.ways]
        drawn = classes.ravel()
        shape = (len(drawn), self.shots + self.queries)
        clips = self.starts[drawn, None] + rng.integers(self.sizes[drawn, None], size=shape)
        # Most of these independent draws are sound as they are; only the rest cost a Python call.
        sources = self.sources[clips]
        repeats = (np.diff(np.sort(clips), axis=1) == 0).any(1)
        leaks = (sources[:, : self.shots, None] == sources[:, None, self.shots :]).any((1, 2))
        for row in np.flatnonzero(repeats | leaks | self.fixed_support):
            clips[row] = self._draw_one_class(rng, drawn[row])
        support, query = np.split(clips, [self.shots], axis=1)
        return classes, support.reshape(tasks, -1), query.reshape(tasks, -1)

    def _draw_one_class(self, rng: np.random.Generator, label: int) -> np.ndarray:
        clips = self.starts[label] + rng.permutation(self.sizes[label])
        if self.fixed_support:
            support = self.starts[label] + np.arange(self.shots)
            return np.concatenate([support, clips[clips > support[-1]][: self.queries]])
        sources = self.sources[clips]
        for_queries = np.isin(sources, sources[: self.queries])
        if (~for_queries).sum() < self.shots:
            for_queries = np.isin(sources, self._query_sources(rng, sources))
        if for_queries.sum() < self.queries:
            return clips[: self.shots + self.queries]
        return np.concatenate(
            [clips[~for_queries][: self.shots], clips[for_queries][: self.queries]]
        )

    def _query_sources(self, rng: np.random.Generator, sources: np.ndarray) -> list[int]:
        """Recordings that suffice for the queries and leave enough for the support, or none."""
        counts = np.bincount(sources)
        reachable: dict[int, list[int]] = {0: []}
        for source in rng.permutation(len(counts)):
            for total, chosen in list(reachable.items()):
                grown = total + counts[source]
                if self.queries <= grown <= len(sources) - self.shots:
                    return [*chosen, source]
                if grown < self.queries:
                    reachable.setdefault(grown, [*chosen, source])
        return []
