"""The papers' test figures, in per cent, by the name of the preset that repeats each."""

_FEW_SHOT_METHODS = ("maml", "meta_curvature", "protonet", "simpleshot", "meta_baseline", "maml_gb")

# Chen, Yang and Pan, Table 2. Their queries share batch statistics.
_FEW_SHOT = {
    "esc50": [
        (70.14, 85.82), (72.17, 86.31), (66.48, 85.78),
        (69.56, 86.57), (70.10, 85.71), (73.56, 87.46),
    ],
    "nsynth": [
        (81.46, 92.85), (82.20, 92.77), (94.29, 98.70),
        (85.31, 94.57), (79.60, 92.45), (82.86, 93.34),
    ],
    "dcase_task5": [
        (52.46, 72.62), (54.16, 73.27), (55.50, 77.25),
        (52.12, 76.77), (51.86, 75.07), (57.48, 76.60),
    ],
    "urbansound8k": [
        (56.80, 76.60), (57.40, 75.23), (55.80, 76.31),
        (51.20, 70.85), (54.00, 73.23), (59.20, 77.90),
    ],
}  # fmt: skip

# Shen, Gao and Mao, on DESED's public evaluation set.
_DETECTION = {
    "supervised/crnn": (39.2, 29.6, 50.9),
    "meta/crnn": (41.2, 33.2, 53.1),
    "mean_teacher/crnn": (40.5, 33.4, 53.6),
    "mmt/crnn": (44.1, 35.6, 54.2),
    "supervised/conformer": (37.3, 26.5, 49.7),
    "meta/conformer": (38.6, 28.8, 50.8),
    "mean_teacher/conformer": (42.4, 29.7, 52.0),
    "mmt/conformer": (46.1, 32.9, 61.8),
}
_BY_STRONG_SHARE = {
    0.2: (38.1, 24.8, 35.3),
    0.4: (39.4, 32.1, 49.5),
    0.6: (38.4, 31.5, 48.3),
    0.8: (41.2, 33.5, 51.3),
    1.0: _DETECTION["mmt/crnn"],
}


_VARIANTS = {
    **{"supervised": "supervised/crnn", "Meta": "meta/crnn"},
    **{"Mean Teacher": "mean_teacher/crnn", "MMT": "mmt/crnn"},
    **dict.fromkeys(
        ["MAML", "Meta-Curvature", "ProtoNet", "SimpleShot", "Meta-Baseline", "MAML-GB"]
    ),
}
"""Variants of a sweep that go by a method's name, and its preset where that is not their own."""


def published(preset: str, corpus: str, setting: dict) -> tuple[float, ...] | None:
    """ACC and mAP, or F1, PSDS1 and PSDS2; None where the papers have no such row."""
    varied = {name: value for name, value in setting.items() if name != "preset"}
    if varied.get("variant") in _VARIANTS:
        preset = _VARIANTS[varied.pop("variant")] or preset
    method, _, trained_on = preset.partition("/")
    if corpus == "desed" and preset == "mmt/crnn" and list(varied) == ["data.strong_share"]:
        return _BY_STRONG_SHARE.get(varied["data.strong_share"])
    if varied:
        return None
    if corpus == "desed":
        return _DETECTION.get(preset)
    if corpus in _FEW_SHOT and method in _FEW_SHOT_METHODS and trained_on in _FEW_SHOT:
        return _FEW_SHOT[corpus][_FEW_SHOT_METHODS.index(method)]
    return None
