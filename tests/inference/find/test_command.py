import os

import numpy as np
import pytest
import soundfile

import sedmeta as package
from sedmeta.inference.find import background
from sedmeta.metrics.task5 import across_subsets, count_recording
from sedmeta.tables.events import read_event_table
from tests import pretrained, quick
from tests.generated import write_calls
from tests.inference.find.helpers import assert_found, audacity_table, task5_table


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
    monkeypatch.setattr(background, "BLOCK_FRAMES", 300)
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


@pytest.mark.parametrize("encoder", ["maml_gb/demo", "mmt/demo", "pretrained"])
def test_calls_above_an_encoders_band_are_found(sedmeta, encoder, corpus, tmp_path):
    calls = write_calls(tmp_path / "a.wav", rate=192_000, hertz=45_000, count=12)
    if encoder == "pretrained":
        options = ["--pretrained", pretrained.save_small_model("wav2vec2", tmp_path / "model")]
    else:
        layout, shorter = (
            ("recordings", quick.DETECTION) if "mmt" in encoder else ("folders", quick.SMALL_MAML)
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
    assert sedmeta("score", found, "--truth", subset.parent, "--json").json["f_measure"] == 1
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


def test_the_marked_channel_is_searched_unless_another_is_asked_for(tmp_path):
    calls = [write_calls(tmp_path / f"{n}.wav", count=8, seed=n) for n in (1, 2)]
    channels = [soundfile.read(tmp_path / f"{n}.wav")[0] for n in (1, 2)]
    soundfile.write(tmp_path / "a.wav", np.transpose(channels), 16_000)
    rows = "".join(f"2\t{a}\t{b}\n" for a, b in calls[1][:5])
    (tmp_path / "a.txt").write_text("Channel\tBegin Time (s)\tEnd Time (s)\n" + rows)
    saved = tmp_path / "a.search"
    found = package.find(tmp_path / "a.wav", tmp_path / "a.txt", save=saved).rows
    assert_found(found, calls[1][5:])
    assert {event.channel for event in found} == {2}
    assert_found(package.find(tmp_path / "a.wav", search=saved).rows, calls[1])
    assert_found(package.find(tmp_path / "a.wav", search=saved, channel=1).rows, calls[0])
    assert_found(package.find(tmp_path / "1.wav", search=saved).rows, calls[0])
    assert "no channel 3" in package.find(tmp_path / "a.wav", search=saved, channel=3).failures[0]


def test_shards_fill_one_table_with_clips_and_pictures(sedmeta, tmp_path):
    calls = [write_calls(tmp_path / f"{n}.wav", count=6, seed=n) for n in range(2)]
    examples, out = audacity_table(tmp_path / "0.txt", calls[0][:4]), tmp_path / "found.csv"
    options = "--format=task4", "--band", 1000, 5000, "--clips", tmp_path / "clips", "--plot"
    for shard in ("1/2", "2/2"):
        done = sedmeta(
            "find", tmp_path, "--examples", examples, "--out", out, "--shard", shard, *options
        )
        assert "at 1000 to 5000 Hz" in done.err
    assert_found(read_event_table(out).events, calls[0][4:] + calls[1])
    assert len(list(tmp_path.glob("clips/whip/*"))) == 8
    assert len(list(tmp_path.glob("found_plots/*.png"))) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Give --examples, or a saved --search"),
        ("--examples a.txt --search a.search", "--search or --examples, not both"),
        ("--search a.search --band 1 2", "--search or --band, not both"),
        ("--examples a.txt --save a.search --shard 1/2", "--save or --shard, not both"),
        ("--examples a.txt --save a.txt --overwrite", "is an input"),
        ("--examples a.txt --save o.csv", "name the same file"),
        ("--examples a.txt --band 3000 1000", "lowest frequency and then the highest"),
        ("--examples a.txt --band 9000 12000", "hold nothing above 8000 Hz"),
        ("--examples a.txt --channel -1", "channel must be at least 0"),
        ("--examples a.txt --format raven", "Raven does not open a .csv"),
    ],
)
def test_options_that_cannot_be_met_are_refused(sedmeta, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    audacity_table(tmp_path / "a.txt", write_calls(tmp_path / "a.wav", count=3))
    assert message in sedmeta("find", "a.wav", "--out", "o.csv", *options.split()).refusal


def test_the_task5_rule():
    examples = [(n, n + 0.5) for n in range(5)]
    positive, unknown = np.array([*examples, (10, 11), (20, 21), (30, 31)]), np.array([(40.0, 41)])
    # Among the examples; a hit; its double; too little overlap; on an unknown event.
    predictions = np.array([(1, 1.5), (10, 11), (10.1, 11), (20.6, 21.6), (40, 41)])
    assert count_recording(predictions, positive, unknown).tolist() == [1, 3, 2]
    assert (across_subsets([1, 0.5]), across_subsets([1, 0])) == (pytest.approx(2 / 3), 0)


@pytest.mark.real_data
def test_the_finch_syllable_that_has_look_alikes(sedmeta, real_data, tmp_path):
    """The finch's other two are easy, so 0.85 on this one is a mean of 0.95."""
    table, found = real_data / "finch/Validation_Set/BF/syllable_1.csv", tmp_path / "found.csv"
    sedmeta("find", table.with_suffix(".ogg"), "--examples", table, "--out", found)
    assert sedmeta("score", found, "--truth", table, "--json").json["f_measure"] >= 0.85
