"""Dividing classes between training, validation and test."""

from collections.abc import Collection, Sequence

from sedmeta._utils.seeds import shuffling_key
from sedmeta.core.errors import require, some_of, suggestion


def split_classes(
    classes: Collection[str],
    ways: int,
    validation: Sequence[str] | None = None,
    test: Sequence[str] | None = None,
) -> dict[str, list[str]]:
    """Split about 7/1/2, by a hash of the names, around any classes that are already placed.

    Validation gets none if training cannot spare two.
    """
    placed = [*(validation or ()), *(test or ())]
    for name in placed:
        require(name in classes, f"There is no class {name!r}.{suggestion(name, classes)}")
        require(placed.count(name) == 1, f"The class {name!r} is held out twice.")
    free = sorted(set(classes) - set(placed), key=shuffling_key)
    if test is None:
        count = max(ways, round(0.2 * len(classes)))
        test, free = free[:count], free[count:]
    if validation is None:
        count = max(2, min(ways, len(free) - 2 * ways), round(0.1 * len(classes)))
        count *= len(free) - count >= ways
        validation, free = free[:count], free[count:]
    return {"train": sorted(free), "validation": sorted(validation), "test": sorted(test)}


def require_enough_classes(splits: dict[str, list[str]], ways: int) -> None:
    """Validation makes do with two classes; the other splits need one for each way."""
    for split, names in splits.items():
        needed = 2 if split == "validation" else ways
        listed = f" ({some_of(names)})" if names else ""
        require(
            len(names) >= needed,
            f"The {split} split has {len(names)} classes{listed} and needs {needed}. Training "
            f"{ways}-way takes {2 * ways + 2} classes in all, or {2 * ways} with clips to spare "
            "for validation. Add classes, or lower --data.ways.",
        )
