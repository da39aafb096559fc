"""Truths in other shapes than one table in seconds."""

import pytest

GUESS = "filename,onset,offset,event_label\nnorth/a.wav,1,2,owl\nsouth/a.wav,5,6,owl\n"
RAVEN = "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tSpecies\n1\t{}\t{}\ta.wav\towl\n"


@pytest.fixture
def score(sedmeta, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def score(files, truth, *options):
        for name, text in ({"guess.csv": GUESS} | files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name).write_text(text)
        return sedmeta("score", "guess.csv", "--truth", truth, "--json", *options)

    return score


@pytest.mark.parametrize(("north", "south", "f1"), [(1, 5, 1), (5, 1, 0)])
def test_a_table_for_each_recording_at_two_sites(score, north, south, f1):
    files = {
        "t/north/labels/a.txt": f"{north}\t{north + 1}\towl\n",
        "t/south/a.Table.1.selections.txt": RAVEN.format(south, south + 1),
        "t/README.txt": "Marked in May.\n",
    }
    outcome = score(files, "t")
    assert (outcome.json["event_f1"], "README.txt" in outcome.err) == (f1, True)


def test_an_empty_table_makes_its_recordings_detections_false(score):
    files = {"t/north/a.txt": "1\t2\towl\n"}
    assert "1 detections are not judged" in score(files, "t").err
    assert score({"t/south/a.txt": ""}, "t").json["event_f1"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t/a.txt": "1\t2\towl\n", "t/a.BirdNET.results.txt": "0\t3\towl\t0.9\n"}, "both mark a"),
        ({"t/a.txt": "1\t2\towl\n", "t/b.csv": "von,bis\n1,2\n"}, "b.csv has no header"),
        ({"t": GUESS.replace(",1,2", ",1000,2000").replace(",5,6", ",5000,6000")}, "millisec"),
        ({"t": "tape,start,end,label\nA,1,2,owl\nB,5,6,owl\n"}, "tape may name the recordings"),
        ({"t": "file,start,end,label\na.wav,1,2,owl\n"}, "names both north/a.wav and south"),
    ],
)
def test_a_truth_in_doubt_is_refused(score, files, message):
    assert message in score(files, "t").refusal


def test_durations_in_milliseconds_need_their_unit(score):
    rows = "\nnorth/a.wav,10000\nsouth/a.wav,10000\n"
    options = "guess.csv", "--durations", "d.csv"
    assert "milliseconds" in score({"d.csv": "file,duration" + rows}, *options).refusal
    assert score({"d.csv": "file,duration_ms" + rows}, *options).json["psds1"] == 1


@pytest.mark.parametrize(("truth", "status"), [("pond.txt", 0), ("truth.txt", 0), ("ridge.txt", 1)])
def test_a_lone_table_is_of_the_recording_that_it_is_named_after(score, truth, status):
    files = {"guess.csv": "file,start,end,label\npond.wav,1,2,owl\n", truth: "1\t2\towl\n"}
    assert score(files, truth).status == status


def test_the_tables_of_two_recordings_are_not_scored_against_each_other(score):
    files = dict.fromkeys(["guess.csv", "pond.txt"], "1\t2\towl\n")
    assert score(files, "pond.txt").json["event_f1"] == 1
    audio = {"guess.wav": "", "pond.wav": ""}
    assert "named after none" in score(files | audio, "pond.txt").refusal


def test_birdnets_species_go_by_the_name_that_the_truth_uses(score):
    header = "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
    files = {
        "guess.csv": header + "0,3,Strix aluco,Tawny Owl,0.4,C:\\x\\a.wav\n",
        "t.csv": "file,start,end,label\na.wav,0,3,Strix aluco\n",
    }
    assert score(files, "t.csv").json["event_f1"] == 1


def test_a_soft_truth_is_hard_from_one_half(score):
    truth = "file,start,end,label,confidence\nnorth/a,1,2,owl,0.5\nsouth/a,5,6,owl,0.4\n"
    outcome = score({"t.csv": truth}, "t.csv")
    assert outcome.json["event_f1"] == pytest.approx(2 / 3)
    assert "0.5 or more" in outcome.err
