import csv

import numpy as np
import pytest
import soundfile

import sedmeta as package
from sedmeta.inference.classify import with_run
from sedmeta.inference.classify.long_clips import cover
from sedmeta.synthesis.toy_sounds import CLASSES, RATE, toy_sound
from tests.generated import write_sound


def train(method, class_folders, run):
    small = {
        "model.backbone.width": 16,
        "model.backbone.blocks": 2,
        "model.frontend.mels": 32,
        "data.tasks": 2,
    }
    small |= {
        "trainer.max_steps": 15,
        "data.validation_tasks": 2,
        "data.test_tasks": 2,
        "data.root": class_folders,
    }
    package.fit(
        f"{method}/esc50",
        run,
        small | {"model.pooling": "MeanMaxPooling", "model.backbone.whole_clip": True},
        data="folders",
    )
    return run


@pytest.mark.parametrize(
    "method", ["maml_gb", "meta_curvature", "protonet", "simpleshot", "meta_baseline"]
)
def test_any_run_labels_clips_alone_as_in_a_batch(
    sedmeta, method, class_folders, tmp_path, monkeypatch
):
    monkeypatch.setitem(with_run._VALUES_PER_PASS, "cpu", 10_000)
    train(method, class_folders, tmp_path / "run")
    for kind, (name, examples) in enumerate({"NA": 1, "=鳥": 6, "other": 2}.items()):
        for seed in range(examples):
            write_sound(tmp_path / "support" / name / f"{seed}.wav", kind, seed=seed)
        write_sound(tmp_path / "clips" / f"{CLASSES[kind]}.flac", kind, seed=9)
    for other in range(40):  # more than fit in one pass
        write_sound(tmp_path / "clips" / f"a{other}.wav", other, seed=9)
    (tmp_path / "clips" / "bad.wav").touch()

    command = ["classify", tmp_path / "run", "--support", tmp_path / "support"]
    together = sedmeta(*command, tmp_path / "clips")
    assert "bad.wav is empty" in together.refusal
    rows = {row["filename"]: row for row in csv.DictReader(together.out.splitlines())}
    assert [rows[f"{name}.flac"]["label"] for name in CLASSES[:3]] == ["NA", "'=鳥", "other"]
    sedmeta(*command, tmp_path / "clips/mid_tone.flac", "--out", tmp_path / "alone.csv")
    assert list(csv.DictReader((tmp_path / "alone.csv").read_text().splitlines())) == [
        rows["mid_tone.flac"]
    ]


def write_long(path, kinds):
    """A second of each kind in turn: None is faint noise, and -1 a louder hiss."""
    sounds = {
        kind: 0.15 * toy_sound(np.random.default_rng(0), CLASSES[kind], 1) for kind in range(-1, 3)
    }
    sounds |= {None: np.zeros(RATE), -1: 2 * sounds[-1]}
    noise = np.random.default_rng(0).normal(0, 0.005, len(kinds) * RATE)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.concatenate([sounds[kind] for kind in kinds]) + noise, RATE)


@pytest.mark.parametrize("method", ["maml_gb", "protonet"])
def test_all_of_a_long_clip_is_heard(method, class_folders, tmp_path):
    run = train(method, class_folders, tmp_path / "run")
    for kind in range(3):
        write_long(tmp_path / f"short/{kind}/a.wav", [kind])
        write_long(tmp_path / f"long/{kind}/a.wav", [-1, None, *[kind] * 6])
        write_long(tmp_path / f"rare/{kind}/a.wav", [*[None] * 20, kind, None])
    for support, clips in [
        ("short", "long"),
        ("long", "short"),
        ("short", "rare"),
        ("rare", "long"),
    ]:
        rows = package.classify(run, tmp_path / clips, tmp_path / support).rows
        assert [row.label for row in rows] == ["0", "1", "2"], (support, clips)


@pytest.mark.parametrize("size", [101, 102, 199, 200, 357, 1000])
def test_windows_span_a_clip(size):
    samples = np.random.default_rng(size).permutation(size).astype(np.float32)
    windows, weights = cover(samples, 100)
    assert len(np.unique(windows)) >= size - 2
    assert weights.sum() == pytest.approx(1)


def test_a_run_takes_background_and_gives_the_top_few(class_folders, tmp_path):
    run = train("protonet", class_folders, tmp_path / "run")
    for kind in range(3):
        write_sound(tmp_path / f"support/{kind}/a.wav", kind)
        write_sound(tmp_path / f"clips/{kind}.wav", kind, seed=9)
    folders = tmp_path / "clips", tmp_path / "support"
    rows = package.classify(run, *folders, background=tmp_path / "support/2", top=2).rows
    assert [row.label for row in rows[::2]] == ["0", "1", "none of these"]
    assert len(rows) == 6
