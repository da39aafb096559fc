import shutil
from itertools import chain, combinations, product

import numpy as np
import pytest
import soundfile

import sedmeta as package
from sedmeta.corpora.clips.layouts import read_clip_corpus
from sedmeta.synthesis import soundscapes
from sedmeta.synthesis.mixer import Mixer
from sedmeta.synthesis.mixing import coloured_noise
from sedmeta.synthesis.sources import divide_backgrounds, divide_sounds
from sedmeta.tables.events import read_event_table
from tests import quick
from tests.generated import RATE, write_sound


def isolated(root):
    for kind, name in enumerate(["NA", "bell"]):
        for seed in range(3):
            sound, rate = soundfile.read(
                write_sound(root / name / f"{seed}.wav", 2 * kind, 0.2 + 0.1 * seed, 22_050)
            )
            soundfile.write(root / name / f"{seed}.wav", np.pad(sound, 5000), rate)
    return root


def test_soundscapes_are_seeded_and_sound_when_their_labels_say(sedmeta, tmp_path):
    command = [
        "synthesize",
        isolated(tmp_path / "events"),
        "--clips",
        20,
        "--seconds",
        2,
        "--snr",
        50,
        50,
        "--max_events",
        1,
        *(f"--{name}=0" for name in ("reverb", "distractor_share", "rumble_share")),
    ]
    for out, seed in {"a": 0, "same": 0, "other": 1}.items():
        assert sedmeta(*command, "--out", tmp_path / out, "--seed", seed).status == 0
    first, same, other = (
        (tmp_path / out / "strong/strong_07.wav").read_bytes() for out in ("a", "same", "other")
    )
    assert first == same != other
    assert "not empty" in sedmeta(*command, "--out", tmp_path / "a").refusal

    assert sedmeta(*command, "--out", tmp_path / "plain", "--pitch=0", "--speed=1").status == 0
    lengths = []
    for out, part in product(("a", "plain"), ("strong", "validation", "test")):
        events = read_event_table(tmp_path / out / f"{part}.tsv").events
        if out == "plain":
            lengths += {(event.label, round(event.offset - event.onset, 1)) for event in events}
        for event in events:
            samples, rate = soundfile.read(tmp_path / out / part / event.file)
            loud = np.flatnonzero(np.abs(samples) > 0.3 * np.abs(samples).max()) / rate
            np.testing.assert_allclose(loud[[0, -1]], event[1:3], atol=0.025)
    # No source file serves two parts.
    assert sorted(lengths) == list(product(["NA", "bell"], [0.2, 0.3, 0.4]))
    assert sedmeta("check", tmp_path / "a").status == 0


def test_bad_files_are_named_and_the_rest_are_used(sedmeta, tmp_path):
    events = isolated(tmp_path / "events")
    soundfile.write(events / "bell/silent.wav", np.zeros(800), 8000)
    write_sound(tmp_path / "scenery/short.wav", seconds=0.3)
    outcome = sedmeta(
        "synthesize",
        events,
        "--backgrounds",
        tmp_path / "scenery",
        "--out",
        tmp_path / "a",
        "--clips",
        5,
    )
    assert "silent.wav is silent" in outcome.refusal
    assert len(list((tmp_path / "a/strong").iterdir())) == 5
    shutil.rmtree(events / "NA")
    (events / "NA").mkdir()
    (events / "NA/0.wav").touch()
    assert "No file of NA" in sedmeta("synthesize", events, "--out", tmp_path / "b").refusal


def clips_of(root, layout):
    """A file for each name, in which equal numbers mean equal sounds."""
    for name, number in layout.items():
        write_sound(root / name, 0, 0.1, seed=number)
    return read_clip_corpus(root, "folders").by_class()


def test_a_recording_stays_in_one_part_across_classes_and_copies(tmp_path):
    names = [f"{c}/night{n}/{cut}.wav" for c in "ab" for n in range(6) for cut in range(2)]
    layout = {name: number for number, name in enumerate(names)}
    parts = divide_sounds(clips_of(tmp_path, layout | {f"a/copy{n}.wav": 2 * n for n in range(6)}))
    nights = [
        {
            p.parent.name[-1] if "night" in p.parent.name else p.stem[-1]
            for p in chain(*own.values())
        }
        for own in parts.values()
    ]
    assert sorted(chain(*nights)) == list("012345")
    assert [list(own) for own in parts.values()] == [["a", "b"]] * 3


def test_a_class_of_few_recordings_is_not_tested_on_its_training(sedmeta, tmp_path):
    clips_of(tmp_path / "events", {"one/0.wav": 0, "two/0.wav": 1, "two/1.wav": 2})
    options = ["--clips", 20, "--seconds", 1]
    assert (
        "one" in sedmeta("synthesize", tmp_path / "events", "--out", tmp_path / "a", *options).err
    )
    assert read_event_table(tmp_path / "a/test.tsv").labels == ["two"]
    command = ["fit", "mmt/demo", "--data.root", tmp_path / "a", "--out", tmp_path / "run"]
    assert np.isfinite(sedmeta(*command, *quick.DETECTION).json["event_f1"])
    (tmp_path / "events/two/1.wav").unlink()
    assert (
        "one recording"
        in sedmeta("synthesize", tmp_path / "events", "--out", tmp_path / "b").refusal
    )


@pytest.mark.parametrize("count", [1, 2, 3, 12])
@pytest.mark.parametrize("unlabelled", [0, 1])
def test_no_stretch_of_background_serves_two_parts(tmp_path, count, unlabelled):
    paths = [write_sound(tmp_path / f"{n}.wav", seed=n) for n in range(count)]
    copy = shutil.copy(paths[0], tmp_path / "copy.wav")
    parts = divide_backgrounds(dict.fromkeys([*paths, copy], 0.5), paths[:unlabelled], 0.1)
    for first, second in combinations(parts.values(), 2):
        for a, b in product(first, second):
            same = a.path == b.path or {a.path, b.path} == {paths[0], copy}
            assert not same or a.stop <= b.start or b.stop <= a.start
    held = {stretch.path for stretch in parts["validation"] + parts["test"]}
    assert not held & set(paths[:unlabelled])
    assert all(parts.values()) == (count > unlabelled)


def test_a_fifth_of_the_clips_are_listed_without_events_and_cut_sounds_are_counted(
    sedmeta, tmp_path
):
    options = ["--out", tmp_path / "a", "--clips", 52, "--seconds", 0.25]
    assert (
        "first 0.25 s; see --seconds (4)"
        in sedmeta("synthesize", isolated(tmp_path / "events"), *options).err
    )
    table = read_event_table(tmp_path / "a/strong.tsv")
    assert (len(table.files), len({event.file for event in table.events})) == (52, 42)


@pytest.mark.parametrize("stop", ["test", "strong.tsv"])
def test_an_interrupted_corpus_is_refused(sedmeta, tmp_path, monkeypatch, stop):
    def interrupting(work, place):
        def interrupted(*arguments, **options):
            if arguments[place].name == stop:
                raise KeyboardInterrupt
            return work(*arguments, **options)

        return interrupted

    monkeypatch.setattr(Mixer, "write_part", interrupting(Mixer.write_part, 1))
    monkeypatch.setattr(
        soundscapes, "write_event_table", interrupting(soundscapes.write_event_table, 0)
    )
    out, options = tmp_path / "a", ["--clips", 20, "--seconds", 1]
    assert (
        sedmeta("synthesize", isolated(tmp_path / "events"), "--out", out, *options).status == 130
    )
    assert "interrupted" in sedmeta("check", out).refusal
    assert sedmeta("fit", "mmt/demo", "--data.root", out, "--out", tmp_path / "run").refusal


def test_a_detector_finds_nothing_in_nothing(tmp_path):
    rng = np.random.default_rng(0)
    for kind, seed in product(range(3), range(6)):
        write_sound(tmp_path / f"events/{kind}/{seed}.wav", kind + 1, 0.6 + seed / 10, seed=seed)
    sizes = {"clips": 120, "seconds": 3, "max_events": 2, "snr": (15, 25)}
    # Generated whistles are like these toy classes, and so brief a run cannot tell them apart.
    plain = {"distractor_share": 0, "reverb": 0, "pitch": 0, "microphone": 0, "rumble_share": 0}
    package.synthesize(tmp_path / "events", tmp_path / "corpus", **sizes, **plain)
    options = {"data.root": tmp_path / "corpus", "trainer.max_steps": 200, "model.meta": False}
    assert package.fit("mmt/demo", tmp_path / "run", options)["segment_f1"] > 0.5
    quiet = {"own": coloured_noise(rng, 30 * RATE), "hiss": rng.normal(size=30 * RATE)}
    for name, samples in (quiet | {"silence": np.zeros(10 * RATE)}).items():
        soundfile.write(tmp_path / f"{name}.wav", samples / 100, RATE)
    outcome = package.detect(tmp_path / "run", tmp_path.glob("*.wav"))
    assert (len(outcome.finished), outcome.rows) == (3, [])
