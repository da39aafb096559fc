import pytest

from sedmeta.tables.delimited import read_table
from sedmeta.tables.events import read_event_table
from sedmeta.tables.formats.durations import read_durations
from sedmeta.tables.formats.tags import read_tags

HEADER = "filename\tonset\toffset\tevent_label\n"
TRUTH = HEADER + "a.wav\t1\t2\tNA\na.wav\t1.5\t3\tNA\n\nb.wav\t8\t10.5\tdog\nc.wav\t\t\t\n"
PERFECT = HEADER + "a.wav\t1\t3\tNA\nb.wav\t8\t10.5\tdog\n"


def main_figures(outcome):
    return {name: outcome.json[name] for name in ("event_f1", "psds1", "psds2")}


@pytest.fixture
def score(sedmeta, tmp_path):
    (tmp_path / "truth.tsv").write_text(TRUTH)
    (tmp_path / "durations.tsv").write_text(
        "filename,duration\na.wav,10\nb.wav,10\nc.wav,100\nTotal,120\n"
    )

    def score(predictions, *options, durations=True):
        """`predictions` is a table, or a folder's tables by name."""
        path = tmp_path / "predictions"
        for name, text in (
            predictions if isinstance(predictions, dict) else {"": predictions}
        ).items():
            (path / name).parent.mkdir(exist_ok=True)
            (path / name).write_text(text)
        timing = ["--durations", tmp_path / "durations.tsv"] if durations else []
        return sedmeta(
            "score", path, "--truth", tmp_path / "truth.tsv", "--json", *timing, *options
        )

    return score


def test_quirks_are_handled_and_counted(score):
    outcome = score(PERFECT + "elsewhere.wav\t0\t1\tdog\n")
    assert main_figures(outcome) == {"event_f1": 1, "psds1": 1, "psds2": 1}
    for count in (
        "1 empty rows",
        "1 overlapping",
        "1 events run past",
        "1 clips are not in the truth",
        "Scored 3 clips",
    ):
        assert count in outcome.err


def test_without_durations_there_is_f1_alone(score):
    assert score(PERFECT, "--resamples=0", durations=False).json == {"event_f1": 1}


def test_a_table_as_a_spreadsheet_saves_it(score):
    table = "\ufeffRun 7;;;\r\n\r\nLabel;File;Start;End\r\n"
    table += "NA;audio/A.WAV;1,0;3,0\r\nDog;b;8;10,5\r\n;;;\r\n"
    assert score(table).json["event_f1"] == 1


@pytest.mark.parametrize("scorer", ["sedmeta", "sed_scores_eval", "psds_eval"])
@pytest.mark.parametrize("table", ["", HEADER])
def test_no_detections_score_zero(score, table, scorer):
    figures = score(table, "--scorer", scorer).json
    # The best threshold for segments may be the one that all of them pass.
    assert {value for name, value in figures.items() if "best" not in name} == {0}


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (HEADER + "a.wav\t3\t2\tdog\n", "line 2: the offset 2 is before the onset 3 in a.wav"),
        (HEADER + "a.wav\t\t2\tdog\n", "lacks its onset"),
        (HEADER + "z.wav\t1\t2\tdog\n", "none of the truth's clips"),
        ("some,other\ntable,here\n", "no header with the columns onset and offset"),
        ({"a.tsv": "onset\toffset\tNA\tdog\n0\t1\tnan\t0\n"}, "a.tsv, line 2: the NA 'nan'"),
        ({"a.tsv": "onset\toffset\tNA\tcat\n0\t1\t0\t0\n"}, "unknown label 'cat'"),
        ({"a.tsv": "onset\toffset\tNA\tdog\n0\t1\t0\t0\n2\t3\t0\t0\n"}, "where the last one ends"),
        ({"low.tsv": PERFECT, "high.tsv": PERFECT}, "no threshold in its name"),
    ],
)
def test_a_fault_is_named(score, predictions, message):
    assert message in score(predictions).refusal


def test_tables_by_threshold(score):
    outcome = score(
        {"th_0.1.tsv": PERFECT, "th_0.5.tsv": HEADER + "a.wav\t1\t3\tNA\n", "th_0.9.tsv": HEADER}
    )
    assert main_figures(outcome) == {"event_f1": 0.5, "psds1": 1, "psds2": 1}


FRAMES = {
    "a.tsv": "onset\toffset\tNA\tdog\n0\t1\t0.1\t0\n1\t3\t0.9\t0\n3\t10\t0.1\t0\n",
    "b.csv": "Offset;Onset;dog;NA\n8;0;0,1;0\n10;8;0,4;0\n",
}


def test_frame_scores_of_some_clips(score):
    outcome = score(FRAMES, "--only_scored")
    assert main_figures(outcome) == {"event_f1": 0.5, "psds1": 1, "psds2": 1}
    assert "1 clips of the truth have no scores" in outcome.err


@pytest.mark.parametrize("scorer", ["sedmeta", "sed_scores_eval", "psds_eval"])
def test_a_clip_without_frame_scores_counts_as_missed(score, scorer):
    outcome = score({"a.tsv": FRAMES["a.tsv"]}, "--scorer", scorer)
    assert main_figures(outcome) == {"event_f1": 0.5, "psds1": 0, "psds2": 0}
    assert "Scored 3 clips" in outcome.err


def test_a_clip_without_frame_scores_adds_no_time_free_of_false_alarms(score):
    alarms = {"b.csv": "onset,offset,dog,NA\n0,1,0.9,1\n1,8,0,0\n8,10,0.4,0\n"}
    assert score(FRAMES | alarms).json["psds1"] == 0
    quiet = {"c.tsv": "onset\toffset\tNA\tdog\n0\t100\t0\t0\n"}
    assert score(FRAMES | alarms | quiet).json["psds1"] == pytest.approx(0.7)


def test_a_class_that_the_truth_lacks_is_named_and_left_out(score):
    outcome = score(PERFECT + "a.wav\t1\t2\tdogs\n")
    assert (outcome.json["event_f1"], "Did you mean dog?" in outcome.err) == (1, True)


def test_a_threshold_applies_to_a_tables_confidences(score):
    table = "file,start,end,label,score\na,1,3,NA,0.9\nb,8,10.5,dog,0.4\n"
    assert score(table).json["event_f1"] == 1
    assert main_figures(score(table, "--threshold", 0.5)) == {
        "event_f1": 0.5,
        "psds1": 1,
        "psds2": 1,
    }


def test_a_weak_window_does_not_spoil_the_strong_one_that_it_touches(score):
    table = "file,start,end,label,score\na,1,3,NA,0.9\na,3,9,NA,0.2\nb,8,10.5,dog,0.4\n"
    assert main_figures(score(table)) == {"event_f1": 0.5, "psds1": 1, "psds2": 1}


@pytest.mark.parametrize(
    "tables",
    [
        {"a.txt": "1\t3\tNA\n", "b.wav.txt": "8\t10.5\tdog\n", "c.txt": ""},
        {"out.a.wav.txt": "1\t3\tNA\n", "b.csv": "start,end,label\n8,10.5,dog\n"},
        {"site1.tsv": HEADER + "a.wav\t1\t3\tNA\n", "site2.tsv": HEADER + "b\t8\t10.5\tdog\n"},
    ],
)
def test_predictions_in_several_tables(score, tables):
    assert main_figures(score(tables)) == {"event_f1": 1, "psds1": 1, "psds2": 1}


@pytest.mark.real_data
def test_the_2021_baseline_gets_its_published_figures(sedmeta, real_data):
    tables = real_data / "desed/metadata/validation"
    truth = [
        "--truth",
        tables / "validation.tsv",
        "--durations",
        tables / "validation_durations.tsv",
    ]
    figures = sedmeta("score", real_data / "desed/baseline2021", *truth, "--json").json
    published = {"event_f1": 0.398728, "psds1": 0.334469, "psds2": 0.528100}
    assert {name: figures[name] for name in published} == pytest.approx(published, abs=1e-4)


@pytest.mark.real_data
def test_every_real_table_loads(real_data):
    paths = list((real_data / "desed/metadata").rglob("*.tsv"))
    assert len(paths) == 9
    for path in paths:
        if "durations" in path.name:
            clips = read_durations(path)
        elif "unlabel" in path.name:
            clips = read_table(path, {"filename": ()})["filename"]
        else:
            clips = read_tags(path, print) if "weak" in path.name else read_event_table(path).files
        assert len(clips) > 600
