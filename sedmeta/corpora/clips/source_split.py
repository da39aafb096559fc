"""Holding out some of each class's clips, with every source recording on one side."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sedmeta._utils.seeds import shuffling_key
from sedmeta.corpora.clips.records import Clip


def recording_names(clips: Sequence[Clip], copies: Iterable[list[int]]) -> dict[Clip, str]:
    """A name for the recording that each clip is from, which holds across classes.

    The recordings of the clips in a group of `copies` count as one.
    """
    # A file that is its own source has nothing to do with its namesake in another class.
    names = [
        f"{c.label}/{c.source}" if c.source == c.path.name and c.stop is None else c.source
        for c in clips
    ]
    joined: dict[str, str] = {}

    def last(name: str) -> str:
        while name in joined:
            name = joined[name]
        return name

    for group in copies:
        first, *others = sorted({last(names[index]) for index in group})
        joined |= dict.fromkeys(others, first)
    return {clip: last(name) for clip, name in zip(clips, names, strict=True)}


def choose_held_out(
    by_class: Mapping[str, Sequence[str]], share: float, least: int, keep: int
) -> set[str]:
    """Recordings to hold out, chosen by a hash of their names.

    Args:
        by_class: For each class, the recording of each of its items.
        share: The share of a class's items to hold out,
        least: and how many at least, if it can spare them.
        keep: How many items every class must be left with.
    """
    left = {label: len(names) for label, names in by_class.items()}
    items: dict[str, Counter[str]] = defaultdict(Counter)
    for label, names in by_class.items():
        for name in names:
            items[name][label] += 1
    held: set[str] = set()
    for label, names in by_class.items():
        wanted = max(least, round(share * len(names)))
        # A recording with most of a class comes last.
        ranks = {name: (2 * items[name][label] > len(names), shuffling_key(name)) for name in names}
        for name in sorted(ranks.keys() - held, key=ranks.__getitem__):
            if len(names) - left[label] >= wanted:
                break
            if all(left[other] - count >= keep for other, count in items[name].items()):
                held.add(name)
                left |= {other: left[other] - count for other, count in items[name].items()}
    return held
