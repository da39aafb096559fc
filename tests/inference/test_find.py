import os

import numpy as np
import pytest
import soundfile

import sedmeta as package
from sedmeta.inference.find import candidates
from sedmeta.metrics.task5 import across_subsets, count_recording
from sedmeta.tables.events import read_event_table
from tests import pretrained, quick
from tests.generated import write_calls


def task5_table(path, calls, name="a.wav"):
    path.write_text(
        "Audiofilename,Starttime,Endtime,Q\n" + "".join(f"{name},{a},{b},POS\n" for a, b in calls)
    )
    return path


def assert_found(events, calls):
    np.testing.assert_allclose([event[1:3] for event in events], calls, atol=0.03)


def test_task5_examples_give_a_table_that_scores_without_them(sedmeta, tmp_path):
    calls = write_calls(tmp_path / "a.wav")
    truth = task5_table(tmp_path / "a.csv", calls)
    assert (
        sedmeta(
            "find", tmp_path / "a.wav", "--examples", truth, "--out", tmp_path / "found.csv"
        ).status
        == 0
    )
    assert_found(read_event_table(tmp_path / "found.csv").events, calls[5:])
    assert sedmeta("score", tmp_path / "found.csv", "--truth", truth, "--json").json == {
        "f_measure": 1
    }
    assert (
        "is an input"
        in sedmeta(
            "find", tmp_path / "a.wav", "--examples", truth, "--out", truth, "--overwrite"
        ).refusal
    )


def test_calls_across_the_edges_of_blocks_come_out_once(tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "_BLOCK_FRAMES", 300)
    calls = write_calls(tmp_path / "a.wav", count=60)
    assert_found(
        package.find(tmp_path / "a.wav", task5_table(tmp_path / "a.csv", calls)).rows, calls[5:]
    )


def test_raven_marks_that_skip_calls_and_a_further_recording(sedmeta, tmp_path):
    calls, further = (
        write_calls(tmp_path / "a.wav"),
        write_calls(tmp_path / "b.flac", seed=1, rate=44_100),
    )
    header = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\t"
    header += "Low Freq (Hz)\tHigh Freq (Hz)\tCall\n"
    rows = (
        f"{n}\t{view} 1\t1\t{a}\t{b}\t1500\t4500\twhip\n"
        for n, (a, b) in enumerate(calls[:15:3])
        for view in ("Waveform", "Spectrogram")
    )
    (tmp_path / "a.Table.1.selections.txt").write_text(header + "".join(rows))
    sedmeta(
        "find",
        tmp_path,
        "--examples",
        tmp_path / "a.Table.1.selections.txt",
        "--out",
        tmp_path / "found.txt",
    )
    found = read_event_table(tmp_path / "found.txt")
    assert (found.format, found.labels) == ("raven", ["whip"])
    assert_found(
        [e for e in found.events if e.file == "a.wav"], [c for c in calls if c not in calls[:15:3]]
    )
    assert_found([e for e in found.events if e.file == "b.flac"], further)


def test_rows_marked_as_false_alarms_teach_it(tmp_path):
    calls = write_calls(tmp_path / "a.wav", count=40, mimics_from=12)
    marks = "".join(f"{a}\t{b}\twhip\n" for a, b in calls[:5])
    (tmp_path / "a.txt").write_text(marks)

    def wrong():
        found = package.find(tmp_path / "a.wav", tmp_path / "a.txt").rows
        assert len(found) >= 35
        return [
            event for event in found if min(abs(event.onset - onset) for onset, _ in calls) > 0.1
        ]

    before = wrong()
    (tmp_path / "a.txt").write_text(
        marks + "".join(f"{e.onset}\t{e.offset}\tFalse alarm\n" for e in before[:4])
    )
    assert len(before) > 15
    assert len(wrong()) < 3


@pytest.mark.parametrize("encoder", ["maml_gb/demo", "mmt/demo", "pretrained"])
def test_calls_above_an_encoders_band_are_found(sedmeta, encoder, corpus, tmp_path):
    calls = write_calls(tmp_path / "a.wav", rate=192_000, hertz=45_000, count=12)
    if encoder == "pretrained":
        options = ["--pretrained", pretrained.save_small_model("wav2vec2", tmp_path / "model")]
    else:
        layout, shorter = (
            ("recordings", quick.DETECTION) if "mmt" in encoder else ("folders", quick.FEW_SHOT)
        )
        sedmeta("fit", encoder, "--out", tmp_path / "run", "--data.root", corpus(layout), *shorter)
        options = ["--run", tmp_path / "run"]
    outcome = sedmeta(
        "find",
        tmp_path / "a.wav",
        "--examples",
        task5_table(tmp_path / "a.csv", calls),
        "--out",
        tmp_path / "found.csv",
        *options,
    )
    assert "times slower" in outcome.err
    # These encoders know next to nothing, so they may cost a call.
    assert (
        sedmeta("score", tmp_path / "found.csv", "--truth", tmp_path / "a.csv", "--json").json[
            "f_measure"
        ]
        > 0.9
    )


def test_odd_recordings_do_not_end_the_batch(tmp_path):
    calls = write_calls(tmp_path / "a.wav", rate=96_000, hertz=30_000, count=8)
    for name, (samples, rate) in {
        "silent": (96_000, 96_000),
        "tiny": (3, 96_000),
        "slow": (8000, 8000),
    }.items():
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(samples), rate)
    outcome = package.find(tmp_path, task5_table(tmp_path / "a.csv", calls))
    assert_found(outcome.rows, calls[5:])
    assert ["holds nothing above 4000 Hz" in failure for failure in outcome.failures] == [True]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ("", "marks no events"),
        ("1\t1.1\tx\n", "Mark two at least"),
        ("1\t1\tx\n2\t2\tx\n", "Mark its start and its end"),
        ("1\t1.1\tx\n900\t901\tx\n", "an event at 900 s"),
        ("filename,onset,offset\nz.wav,1,2\n", "names z.wav"),
        ("filename,onset,offset\nsouth/a.wav,1,2\n", "names south/a.wav"),
        ("onset,offset\n1000,1100\n2000,2100\n", "milliseconds"),
        ("1\t1.1\tx\n\\\t1.500\t3.500\n2\t2.1\tx\n", "thousands separator"),
    ],
)
def test_a_fault_in_the_examples_is_named(sedmeta, tmp_path, marks, message):
    write_calls(tmp_path / "a.wav", count=5)
    (tmp_path / "a.txt").write_text(marks)
    assert (
        message
        in sedmeta(
            "find",
            tmp_path / "a.wav",
            "--examples",
            tmp_path / "a.txt",
            "--out",
            tmp_path / "o.txt",
        ).refusal
    )


def audacity_table(path, calls):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{a}\t{b}\twhip\n" for a, b in calls))
    return path


@pytest.mark.parametrize("named", [False, True])
def test_marks_stay_with_the_recording_beside_them(tmp_path, named):
    for site in ("north", "south"):
        (tmp_path / site).mkdir()
    marked = write_calls(tmp_path / "north/a.wav", count=8)
    further = write_calls(tmp_path / "south/a.wav", count=8, seed=1)
    table = audacity_table(tmp_path / "north/a.txt", marked[:5])
    if named:
        table.write_text("file,start,end\n" + "".join(f"a.wav,{a},{b}\n" for a, b in marked[:5]))
    assert_found(package.find(tmp_path / "south", table).rows, further)


def test_marks_named_after_an_absent_recording_are_refused(tmp_path):
    table = audacity_table(tmp_path / "b.Table.1.selections.txt", write_calls(tmp_path / "a.wav"))
    with pytest.raises(package.SedmetaError, match="named after the recording b"):
        package.find(tmp_path / "a.wav", table)


@pytest.mark.parametrize("folder", [".", "labels"])
def test_a_table_for_each_marked_recording(tmp_path, folder):
    calls = [write_calls(tmp_path / f"{n}.wav", count=8, seed=n) for n in range(3)]
    audacity_table(tmp_path / folder / "0.txt", calls[0][:3])
    audacity_table(tmp_path / folder / "1.txt", calls[1][:2])
    found = package.find(tmp_path, tmp_path / folder).rows
    assert_found(found, [*calls[0][3:], *calls[1][2:], *calls[2]])


def test_a_folder_of_task5_tables_is_a_task_for_each_recording(sedmeta, tmp_path):
    (subset := tmp_path / "set/XY").mkdir(parents=True)
    for name, hertz in {"a": 1500, "b": 4000}.items():
        calls = write_calls(subset / f"{name}.wav", count=9, hertz=hertz)
        task5_table(subset / f"{name}.csv", calls, f"{name}.wav")
    found = tmp_path / "found.txt"
    sedmeta("find", subset.parent, "--examples", subset.parent, "--out", found)
    assert found.read_text().startswith("Audiofilename,Starttime,Endtime\na.wav,")
    assert sedmeta("score", found, "--truth", subset.parent, "--json").json == {"f_measure": 1}
    (tmp_path / "all.csv").write_text("".join(path.read_text() for path in subset.glob("*.csv")))
    assert len(package.find(subset, tmp_path / "all.csv").rows) == 8


def test_a_name_that_is_not_utf_8_is_written_and_found_again(tmp_path):
    audio = tmp_path / os.fsdecode(b"for\xeat.wav")
    calls = write_calls(tmp_path / "a.wav", count=10)
    (tmp_path / "a.wav").rename(audio)
    (tmp_path / "marks.csv").write_text(
        "file,start,end,label\n" + "".join(f"forêt.wav,{a},{b},é\n" for a, b in calls[:5])
    )
    package.find(audio, tmp_path / "marks.csv", tmp_path / "found.csv")
    assert {e[::3][:2] for e in read_event_table(tmp_path / "found.csv").events} == {
        (audio.name, "é")
    }
    assert_found(package.find(audio, tmp_path / "found.csv").rows, calls[:5])


def test_marks_on_a_second_channel_and_a_format_under_the_wrong_suffix(sedmeta, tmp_path):
    calls = write_calls(tmp_path / "a.wav", count=6)
    samples, rate = soundfile.read(tmp_path / "a.wav")
    soundfile.write(tmp_path / "a.wav", np.c_[samples, samples], rate)
    command = "find", tmp_path / "a.wav", "--examples", tmp_path / "a.txt", "--out"
    for channel, message in {2: "marks channel 2", 1: "Raven does not open a .csv"}.items():
        rows = "".join(f"{channel}\t{a}\t{b}\n" for a, b in calls)
        (tmp_path / "a.txt").write_text("Channel\tBegin Time (s)\tEnd Time (s)\n" + rows)
        assert message in sedmeta(*command, tmp_path / "o.csv", "--format", "raven").refusal


def test_the_task5_rule():
    examples = [(n, n + 0.5) for n in range(5)]
    positive, unknown = np.array([*examples, (10, 11), (20, 21), (30, 31)]), np.array([(40.0, 41)])
    # Among the examples; a hit; its double; too little overlap; on an unknown event.
    predictions = np.array([(1, 1.5), (10, 11), (10.1, 11), (20.6, 21.6), (40, 41)])
    assert count_recording(predictions, positive, unknown).tolist() == [1, 3, 2]
    assert (across_subsets([1, 0.5]), across_subsets([1, 0])) == (pytest.approx(2 / 3), 0)


@pytest.mark.real_data
def test_the_finch(sedmeta, real_data, tmp_path):
    subsets = real_data / "finch/Validation_Set"
    for table in subsets.glob("BF/*.csv"):
        sedmeta(
            "find", table.with_suffix(".ogg"), "--examples", table, "--out", tmp_path / table.name
        )
    assert sedmeta("score", tmp_path, "--truth", subsets, "--json").json["f_measure"] > 0.8
