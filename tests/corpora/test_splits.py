import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from sedmeta.audio.copies import same_sounds
from sedmeta.audio.decoding import Excerpt
from sedmeta.core.errors import SedmetaError
from sedmeta.corpora.clips.layouts import read_clip_corpus
from sedmeta.corpora.clips.records import SupportClip
from sedmeta.corpora.clips.splits import SplitRules, choose_seconds
from tests import quick
from tests.generated import RATE, write_sound, write_with_ffmpeg


def convert(source, target, channels=1, **settings):
    samples, rate = soundfile.read(source, dtype="float32")
    if target.suffix == ".m4a":
        return write_with_ffmpeg(target, samples, "alac", rate)
    soundfile.write(target, np.tile(samples[:, None], channels), rate, **settings)
    return target


def test_a_sound_is_known_in_any_lossless_format(tmp_path):
    first = write_sound(tmp_path / "a.wav", seconds=3)
    paths = [
        first,
        convert(first, tmp_path / "b.flac"),
        convert(first, tmp_path / "c.aiff", subtype="PCM_24"),
        convert(first, tmp_path / "d.wav", channels=2, subtype="FLOAT"),
        convert(first, tmp_path / "e.m4a"),
    ]
    samples, _ = soundfile.read(first, dtype="int16")
    samples[-1] += 1
    for name, other in {"near": samples, "mute": 0 * samples, "still": 0 * samples}.items():
        paths.append(tmp_path / f"{name}.wav")
        soundfile.write(paths[-1], other, RATE)
    excerpts = [Excerpt(path) for path in [*paths, tmp_path / "missing.wav"]]
    assert same_sounds(excerpts) == [[0, 1, 2, 3, 4]]
    assert same_sounds(excerpts, ["train"] * 5 + ["test"] * 4) == []
    assert same_sounds([Excerpt(first, 0, 1), Excerpt(first, 1, 2), Excerpt(paths[1], 1, 2)]) == [
        [1, 2]
    ]


def test_a_converted_copy_does_not_cross_a_detectors_parts(sedmeta, recordings, tmp_path):
    root = shutil.copytree(recordings, tmp_path / "corpus")
    convert(root / "validation/1.wav", root / "unlabelled/old.flac")
    checked = sedmeta("check", root)
    assert checked.status == 0 and "also validate or test: old.flac" in checked.out
    convert(root / "test/1.wav", root / "unlabelled/older.flac")
    assert "older.flac (unlabelled) is" in sedmeta("check", root).out
    command = ["fit", "mmt/demo", "--data.root", root, "--out", tmp_path / "run"]
    assert "older.flac (unlabelled) is" in sedmeta(*command, *quick.DETECTION).refusal


def split(root, note=print):
    return SplitRules(5, 1, 1).split(read_clip_corpus(root, "folders"), note=note)


def clips_in(by_class):
    return [clip for own in by_class.values() for clip in own]


def test_a_copy_stays_only_in_the_latest_split(sedmeta, class_folders, tmp_path):
    root = shutil.copytree(class_folders, tmp_path / "clips")
    before, notes = split(root), []
    train, validation, test = (clips_in(own)[0].path for own in before.values())
    convert(test, train.with_name("x.flac"))
    convert(test, validation.with_name("y.flac"))
    shutil.copy(validation, train.with_name("z.wav"))
    assert split(root, notes.append) == before
    assert "(3)" in notes[0] and notes[0] in sedmeta("check", root).out


def write_ten_classes(root, names):
    for kind in range(10):
        for seed, name in enumerate(names):
            write_sound(root / f"kind{kind}" / name, kind, 0.2, seed=seed)
    return root


def test_ten_classes_validate_on_whole_recordings_held_out(tmp_path):
    write_ten_classes(tmp_path, [f"night{n}/{take}.wav" for n in range(5) for take in range(2)])
    for folder in tmp_path.iterdir():  # which makes these two nights one
        convert(folder / "night0/0.wav", folder / "night3/copy.flac")
    splits = split(tmp_path)
    assert list(splits["train"]) == list(splits["validation"])
    assert len(splits["test"]) == len(splits["train"].keys() - splits["test"].keys()) == 5
    trained, held = ({c.source for c in clips_in(splits[k])} for k in ("train", "validation"))
    assert held and not held & trained
    assert ("night0" in held) == ("night3" in held)
    assert sum(len(clips_in(own)) for own in splits.values()) == 110


def test_with_three_clips_a_class_only_the_queries_are_held_out(sedmeta, tmp_path):
    root = write_ten_classes(tmp_path / "clips", ["a.wav", "b.wav", "c.wav"])
    splits = split(root)
    for label, (support, query) in splits["validation"].items():
        assert isinstance(support, SupportClip) and support in splits["train"][label]
        assert query not in splits["train"][label]
    assert sedmeta("check", root).status == 0
    command = ["fit", "maml_gb/demo", "--data.root", root, "--out", tmp_path / "run"]
    results = sedmeta(*command, *quick.FEW_SHOT).json
    assert sedmeta("test", tmp_path / "run").json == results


def test_classes_of_one_recording_have_nothing_to_spare(sedmeta, tmp_path):
    write_ten_classes(tmp_path, [f"night/{take}.wav" for take in range(6)])
    with pytest.raises(SedmetaError, match="several recordings"):
        split(tmp_path)
    checked = sedmeta("check", tmp_path)
    assert checked.status == 1 and "several recordings" in checked.out


def test_cropped_clips_are_counted_whoever_chose_the_length(class_folders):
    clips, notes = read_clip_corpus(class_folders, "folders").clips, []
    assert [choose_seconds(clips, asked, None, notes.append) for asked in (None, 1, 0.5)] == [
        1,
        1,
        0.5,
    ]
    assert len(notes) == 1 and notes[0].startswith("96 clips are cut")


def test_check_names_what_is_passed_over_or_misheard_without_torch(class_folders, tmp_path):
    root = shutil.copytree(class_folders, tmp_path / "clips")
    (root / "low_tone/memo.xyz").touch()
    (root / "again").symlink_to(".")
    whistle = np.sin(np.arange(50_000) * 2.0) / 2
    soundfile.write(root / "low_tone/bat.wav", whistle, 192_000)
    soundfile.write(root / "low_tone/balanced.wav", np.column_stack([whistle, -whistle]), RATE)
    code = "import sedmeta, sys; print(sedmeta.survey_corpus('.'), 'torch' in sys.modules)"
    report = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True)
    for name in ("memo.xyz", "again", "bat.wav", "balanced.wav", "24, of", "Usable. False"):
        assert name in report
