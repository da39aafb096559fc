import shutil

import numpy as np
import pytest
import soundfile

import sedmeta as package
from sedmeta.inference.detect import command as detecting
from sedmeta.studies.demo import write_recordings
from sedmeta.synthesis.toy_sounds import RATE, toy_sound
from sedmeta.tables.events import read_event_table


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A detector that works, in `run`, and its data."""
    home = tmp_path_factory.mktemp("detector")
    write_recordings(home / "data", {"strong": 80, "validation": 20, "test": 12}, seconds=2.0)
    options = {
        "data.root": home / "data",
        "data.seconds": 2,
        "model.meta": False,
        "trainer.max_steps": 250,
    }
    package.fit("mmt/demo", home / "run", options)
    return home


def write_scene(path, spans, seconds, rate=RATE, channels=1):
    import soxr

    rng = np.random.default_rng(0)
    scene = 0.015 * rng.normal(size=round(seconds * RATE))
    for onset, offset in spans:
        sound = 0.3 * toy_sound(rng, "high_warble", offset - onset)
        scene[round(onset * RATE) :][: len(sound)] += sound
    soundfile.write(path, np.tile(soxr.resample(scene, RATE, rate)[:, None], channels), rate)
    return path


def spans_in(table):
    return [event[:4] for event in read_event_table(table).events]


def test_detect_gives_the_events_that_test_gives(sedmeta, home, tmp_path):
    assert (
        sedmeta("detect", home / "run", home / "data/test", "--out", tmp_path / "found.csv").status
        == 0
    )
    assert spans_in(tmp_path / "found.csv") == spans_in(home / "run/test/detections.tsv") != []
    scored = sedmeta("score", tmp_path / "found.csv", "--truth", home / "data/test.tsv", "--json")
    assert scored.json["event_f1"] > 0.7


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [("a.wav", 44_100, 2), ("b.flac", 16_000, 1), ("c.ogg", 22_050, 1), ("d.mp3", 48_000, 2)],
)
def test_an_event_across_a_windows_edge_comes_out_once(home, tmp_path, name, rate, channels):
    spans = [(1.3 + 1.37 * n, 1.9 + 1.37 * n) for n in range(12)]  # at every place within a window
    outcome = package.detect(
        home / "run", write_scene(tmp_path / name, spans, 17.3, rate, channels)
    )
    np.testing.assert_allclose(
        [e[1:3] for e in outcome.rows if e.label == "high_warble"], spans, atol=0.15
    )


@pytest.mark.parametrize("seconds", [0.001, 1.99, 2.09, 2.11, 3.6, 3.69, 3.75, 70.0])
def test_the_scores_cover_a_recording_of_any_length(home, tmp_path, seconds):
    package.detect(
        home / "run", write_scene(tmp_path / "a.wav", [], seconds), scores=tmp_path / "scores"
    )
    times = np.loadtxt(tmp_path / "scores/a.tsv", skiprows=1, ndmin=2)
    assert times[0, 0] == 0
    assert seconds - (0.117 if 2 < seconds < 2.1 else 0.017) <= times[-1, 1] <= seconds


def test_a_new_threshold_needs_no_second_pass(sedmeta, home, tmp_path, monkeypatch):
    command = [
        "detect",
        home / "run",
        write_scene(tmp_path / "a.wav", [(1, 1.6)], 5),
        "--scores",
        tmp_path / "scores",
    ]
    sedmeta(*command, "--out", tmp_path / "first.tsv", "--plot")
    assert (tmp_path / "first_plots/a.wav.png").stat().st_size > 10_000
    monkeypatch.delattr(detecting, "score_recording")
    sedmeta(*command, "--out", tmp_path / "same.tsv")
    sedmeta(*command, "--out", tmp_path / "none.tsv", "--threshold", 1)
    assert (tmp_path / "same.tsv").read_text() == (tmp_path / "first.tsv").read_text()
    assert spans_in(tmp_path / "none.tsv") == [] != spans_in(tmp_path / "same.tsv")
    write_scene(tmp_path / "a.wav", [], 5)
    assert "a.tsv exists" in sedmeta(*command, "--out", tmp_path / "stale.tsv").refusal


def test_a_bad_file_does_not_end_the_batch(sedmeta, home, tmp_path):
    (tmp_path / "a.wav").write_text("not audio at all")
    write_scene(tmp_path / "=b.wav", [(1, 1.6)], 3)
    assert (
        "a.wav cannot be read"
        in sedmeta("detect", home / "run", tmp_path, "--out", tmp_path / "found.csv").refusal
    )
    assert (tmp_path / "found.csv").read_text().splitlines()[1].startswith("'=b.wav,")
    assert spans_in(tmp_path / "found.csv")[0][0] == "=b.wav"


def test_an_interrupted_batch_keeps_what_it_finished(sedmeta, home, tmp_path, monkeypatch):
    score = detecting.score_recording

    def interrupted(model, path):
        if path.name == "2.wav":
            raise KeyboardInterrupt
        return score(model, path)

    monkeypatch.setattr(detecting, "score_recording", interrupted)
    assert (
        sedmeta("detect", home / "run", home / "data/test", "--out", tmp_path / "found.tsv").status
        == 130
    )
    assert sorted(read_event_table(tmp_path / "found.tsv").files) == [
        "0.wav",
        "1.wav",
        "10.wav",
        "11.wav",
    ]


def test_nothing_is_overwritten_unasked(sedmeta, home, tmp_path):
    audio, table = write_scene(tmp_path / "a.wav", [], 1), tmp_path / "found.tsv"
    table.write_text("mine")
    assert "--overwrite" in sedmeta("detect", home / "run", audio, "--out", table).refusal
    assert (
        "is an input"
        in sedmeta("detect", home / "run", audio, "--out", audio, "--overwrite").refusal
    )
    assert table.read_text() == "mine"
    assert sedmeta("detect", home / "run", audio, "--out", table, "--overwrite").status == 0


@pytest.mark.parametrize("kind", ["task5", "raven", "audacity"])
def test_each_format_holds_the_same_events(sedmeta, home, tmp_path, kind):
    for folder in "xy":
        (tmp_path / folder).mkdir()
        shutil.copy(home / "data/test/0.wav", tmp_path / folder)
    expected = package.detect(home / "run", tmp_path).rows
    assert {event.file for event in expected} == {"x/0.wav", "y/0.wav"}
    sedmeta("detect", home / "run", tmp_path, "--out", tmp_path / "found.txt", "--format", kind)
    events = [
        event
        for table in sorted(tmp_path.glob("found*"))
        for event in read_event_table(table).events
    ]
    np.testing.assert_allclose([e[1:3] for e in events], [e[1:3] for e in expected], atol=1e-6)


def test_a_run_for_the_other_task_is_refused(sedmeta, home, class_folders):
    assert (
        "few-shot"
        in sedmeta("classify", home / "run", class_folders, "--support", class_folders).refusal
    )


def test_nothing_is_found_in_digital_silence(home, tmp_path):
    sound, _ = soundfile.read(write_scene(tmp_path / "a.wav", [], 3))
    soundfile.write(tmp_path / "a.wav", np.pad(sound, 3 * RATE), RATE)
    soundfile.write(tmp_path / "blip.wav", np.zeros(1), 96_000)
    rows = package.detect(home / "run", tmp_path, threshold=0).rows
    assert rows and all(row.onset > 2.8 and row.offset < 6.2 for row in rows)


def test_what_is_passed_over_or_cut_short_is_told_once(sedmeta, home, tmp_path):
    for name in "ab":
        path = write_scene(tmp_path / f"{name}.flac", [(1, 1.6)], 5)
        path.write_bytes(path.read_bytes()[:-9000])
    (tmp_path / "memo.xyz").touch()
    outcome = sedmeta(
        "detect", home / "run", tmp_path, "--out", tmp_path / "x.txt", "--format", "raven"
    )
    assert (outcome.status, outcome.err.count("a.flac"), outcome.err.count("memo.xyz")) == (0, 1, 1)
    assert {event[0] for event in spans_in(tmp_path / "x.txt")} == {"a.flac", "b.flac"}


def test_shards_fill_one_table_and_one_folder_of_each_kind(sedmeta, home, tmp_path):
    for name in ("20240501_053000", "b"):
        write_scene(tmp_path / f"{name}.wav", [(1, 1.6)], 3)
    command = ["detect", home / "run", tmp_path, "--out", tmp_path / "found.csv", "--plot"]
    command += ["--clips", tmp_path / "clips", "--scores", tmp_path / "scores"]
    assert [sedmeta(*command, f"--shard={number}/2").status for number in (1, 2)] == [0, 0]
    _, timed, other = (tmp_path / "found.csv").read_text().splitlines()
    assert ",2024-05-01T05:30:0" in timed and other.startswith("b.wav") and other.endswith(",")
    for folder in ("clips/high_warble", "found_plots", "scores"):
        assert len(list((tmp_path / folder).glob("[!.]*"))) == 2
