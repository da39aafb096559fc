import shutil

import numpy as np
import soundfile

from sedmeta.tables.events import read_event_table
from tests.generated import write_sound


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
        30,
        30,
        "--max_events",
        1,
    ]
    for out, seed in {"a": 0, "same": 0, "other": 1}.items():
        assert sedmeta(*command, "--out", tmp_path / out, "--seed", seed).status == 0
    first, same, other = (
        (tmp_path / out / "strong/strong_07.wav").read_bytes() for out in ("a", "same", "other")
    )
    assert first == same != other
    assert "not empty" in sedmeta(*command, "--out", tmp_path / "a").refusal

    lengths = []
    for part in ("strong", "validation", "test"):
        events = read_event_table(tmp_path / f"a/{part}.tsv").events
        lengths += {round(event.offset - event.onset, 1) for event in events}
        for event in events:
            samples, rate = soundfile.read(tmp_path / "a" / part / event.file)
            loud = np.flatnonzero(np.abs(samples) > 0.3 * np.abs(samples).max()) / rate
            np.testing.assert_allclose(loud[[0, -1]], event[1:3], atol=0.025)
    assert sorted(lengths) == [0.2, 0.3, 0.4]  # no source file serves two parts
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
