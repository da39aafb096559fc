"""Intervals, paired differences, and the rules for short calls."""

import pytest

import sedmeta as package
from tests.scoring.test_score import HEADER


def calls(path, late=0.0, clips=range(30), seconds=0.005):
    rows = (f"{n}.wav\t{1 + late}\t{1 + late + seconds}\tbat\n" for n in clips)
    path.write_text(HEADER + "".join(rows))
    return path


@pytest.fixture
def score(sedmeta, tmp_path):
    truth = calls(tmp_path / "truth.tsv")
    return lambda found, *options: sedmeta("score", found, "--truth", truth, *options)


def test_short_calls_that_are_missed_do_not_pass_in_silence(score, tmp_path):
    late, near = calls(tmp_path / "late.tsv", 0.1), calls(tmp_path / "near.tsv", 0.001)
    outcome = score(late, "--json")
    assert outcome.json["event_f1"] == 1
    assert "1.000, and 0.000 with `score --iou 0.3`" in outcome.err
    assert "collar" not in score(near).err + score(late, "--collar=0.2").err
    for rule in "--iou=0.3", "--collar=0.002":
        assert [score(own, rule, "--json").json["event_f1"] for own in (late, near)] == [0, 1]
    assert score(near, "--iou=0.7", "--json").json["event_f1"] == 0
    official = score(late, "--collar=0.002", "--scorer=sed_scores_eval", "--json")
    assert official.json["event_f1"] == 0


def test_pairing_shows_a_gain_that_two_intervals_hide(score, tmp_path):
    better, worse = (calls(tmp_path / f"{n}.tsv", clips=range(n)) for n in (20, 15))
    results, other = score(better, "--against", worse, "--json").json, score(worse, "--json").json
    assert results["event_f1_difference"] == pytest.approx(40 / 50 - 30 / 45)
    assert results["event_f1_low"] < other["event_f1_high"]
    assert results["event_f1_difference_low"] > 0
    assert score(better, "--against", better, "--json").json["event_f1_difference_high"] == 0
    assert score(worse, "--json", "--seed=1").json != other
    lines = score(better, "--against", worse).out.splitlines()
    assert [float(line.split()[-1]) for line in lines[-6:]] == pytest.approx(
        list(results.values()), abs=1e-6
    )


def test_one_recording_has_no_interval(sedmeta, tmp_path):
    one = calls(tmp_path / "one.tsv", clips=[0])
    outcome = sedmeta("score", one, "--truth", one, "--json")
    assert outcome.json == {"event_f1": 1}
    assert "no intervals" in outcome.err


def test_the_events_of_a_clip_without_scores_are_missed_in_segments_too(tmp_path):
    (tmp_path / "scores").mkdir()
    (tmp_path / "scores/0.tsv").write_text("onset\toffset\tbat\n0\t1\t0\n1\t2\t1\n2\t9\t0\n")
    (tmp_path / "durations.tsv").write_text("filename\tduration\n0.wav\t9\n1.wav\t9\n")
    truth = calls(tmp_path / "truth.tsv", clips=range(2), seconds=1)
    figures = package.score(tmp_path / "scores", truth, tmp_path / "durations.tsv").summary()
    assert list(figures.values()) == pytest.approx([2 / 3, 0.5, 0.5, 2 / 3, 2 / 3, 0.5])


def test_task_5_resamples_the_recordings_of_each_subset(tmp_path):
    found = ["Audiofilename,Starttime,Endtime"]
    for subset, number in ((subset, number) for subset in "AB" for number in range(4)):
        name = f"{subset}{number}"
        rows = [f"{name}.wav,{n},{n + 0.5}" for n in range(9)]
        (tmp_path / "truth" / subset).mkdir(parents=True, exist_ok=True)
        (tmp_path / "truth" / subset / f"{name}.csv").write_text(
            "Audiofilename,Starttime,Endtime,Q\n" + "".join(f"{row},POS\n" for row in rows)
        )
        found += rows[5 : 6 + number]
    (tmp_path / "found.csv").write_text("\n".join(found))
    results = package.score(tmp_path / "found.csv", tmp_path / "truth").results()
    assert 0.4 < results["f_measure_low"] < results["f_measure"] < results["f_measure_high"] < 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--iou=30"], "below 1"),
        (["--collar=nan"], "above 0"),
        (["--iou=0.3", "--collar=1"], "not both"),
        (["--iou=0.3", "--scorer=sed_scores_eval"], "by collars"),
        (["--resamples=5"], "between 100"),
    ],
)
def test_options_that_cannot_be_met_are_refused(score, tmp_path, options, words):
    assert words in score(tmp_path / "truth.tsv", *options).refusal
