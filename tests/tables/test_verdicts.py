import pytest
from hypothesis import given
from hypothesis import strategies as st

import sedmeta
from sedmeta.core.events import Events
from sedmeta.corpora.detection.corpus import read_detection_corpus
from sedmeta.corpora.detection.layouts import Source
from sedmeta.tables.events import read_event_table
from sedmeta.tables.formats.tags import read_tags
from sedmeta.tables.references import read_reference
from tests import generated

REVIEWED = """filename,onset,offset,event_label,confidence,clock_time,verdict
a.wav,1,2,owl,0.2,2024-05-01T05:30:01.000,right
a.wav,3,4,owl,0.9,2024-05-01T05:30:03.000,wrong
a.wav,5,6,owl,0.9,2024-05-01T05:30:05.000,
b.wav,7,8,jay,0.9,,Wrong
"""


@pytest.fixture
def reviewed(tmp_path):
    (tmp_path / "reviewed.csv").write_text(REVIEWED)
    return tmp_path / "reviewed.csv"


@pytest.mark.parametrize(
    "header", ["filename,onset,offset,label", "Audiofilename,Starttime,Endtime,Q"]
)
def test_the_verdict_sets_the_status(reviewed, header):
    rows = (f"a.wav,1,2,POS,{verdict}\n" for verdict in ("right", "wrong", ""))
    reviewed.write_text(f"{header},Verdict\n{''.join(rows)}")
    table = read_event_table(reviewed)
    assert [event.status for event in table.events] == ["POS", "NEG", "UNK"]
    assert table.is_reviewed and not table.remarks


def test_a_table_that_nobody_has_judged_has_no_true_events(reviewed):
    reviewed.write_text("filename,onset,offset,event_label,clock_time,verdict\na.wav,1,2,,noon,\n")
    assert [(e.label, e.status) for e in read_event_table(reviewed).events] == [("", "UNK")]


def test_another_word_is_refused(reviewed):
    reviewed.write_text(REVIEWED.replace("Wrong", "rihgt"))
    with pytest.raises(sedmeta.SedmetaError, match="line 5: the verdict is 'rihgt'"):
        read_event_table(reviewed)


def test_only_what_is_right_is_true_and_then_certain(reviewed):
    notes = []
    reference = read_reference(read_event_table(reviewed), None, notes.append)
    assert (reference.classes, reference.events.rows()) == (["owl"], [(0, 0, 1, 2, 1)])
    assert "2 events reviewed as wrong left out; 1 events not reviewed left out" in notes[0]
    assert read_tags(reviewed, notes.append) == {"a.wav": {"owl": 1}}


def test_score_takes_it_on_either_side(reviewed, tmp_path):
    found = tmp_path / "found.csv"
    found.write_text("".join(f"{line.rpartition(',')[0]}\n" for line in REVIEWED.splitlines()))
    assert sedmeta.score(found, reviewed).per_class()[1][:4] == ["owl", 1, 2, 1]
    found.write_text("filename,onset,offset,label\na.wav,1,2,owl\na.wav,3,4,owl\na.wav,5,6,owl\n")
    assert sedmeta.score(reviewed, found).per_class()[1][:4] == ["owl", 3, 1, 1]


ROWS = st.lists(st.tuples(*[st.integers(0, 1)] * 2, st.integers(0, 9), st.integers(1, 3)))


@given(ROWS, ROWS)
def test_which_events_meet(own, others):
    own, others = ([(*row[:3], row[2] + row[3]) for row in rows] for rows in (own, others))
    plain = [any(a[:2] == b[:2] and a[2] < b[3] and b[2] < a[3] for b in others) for a in own]
    assert Events.from_rows(own).meet(Events.from_rows(others)).tolist() == plain


def test_a_detector_trains_on_what_is_right(reviewed, tmp_path):
    for name in "ab":
        generated.write_sound(tmp_path / f"audio/{name}.wav", 0, seconds=9)
    corpus = read_detection_corpus({"strong": [Source(tmp_path / "audio", reviewed)]}, print)
    assert [recording.events for recording in corpus.parts["strong"]] == [[(0, 1, 2)], []]
