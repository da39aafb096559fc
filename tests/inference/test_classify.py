import csv

import pytest

import sedmeta as package
from sedmeta.inference.classify import command as classifying
from sedmeta.synthesis.toy_sounds import CLASSES
from tests.generated import write_sound


@pytest.mark.parametrize(
    "method", ["maml_gb", "meta_curvature", "protonet", "simpleshot", "meta_baseline"]
)
def test_any_run_labels_clips_alone_as_in_a_batch(
    sedmeta, method, class_folders, tmp_path, monkeypatch
):
    monkeypatch.setitem(classifying._VALUES_PER_PASS, "cpu", 10_000)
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
        tmp_path / "run",
        small | {"model.pooling": "MeanMaxPooling", "model.backbone.whole_clip": True},
        data="folders",
    )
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
