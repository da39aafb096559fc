import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sedmeta.audio.decoding import AudioInfo
from sedmeta.core.errors import SedmetaError
from sedmeta.tables.events import Annotation, read_event_table
from sedmeta.tables.writing import write_event_table

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tDelta Time (s)\t"


def read(tmp_path, text):
    (tmp_path / "table.txt").write_text(text)
    return read_event_table(tmp_path / "table.txt")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["task4", "task5", "raven", "audacity"]),
    st.sampled_from([".csv", ".tsv"]),
    st.lists(
        st.sampled_from(["NA", "=1+1", "'=x", "-a", "@b", 'a "b", c', "a;b", "鳥", "1,5"]),
        min_size=2,
        unique=True,
    ),
)
def test_what_is_written_reads_back(tmp_path, kind, suffix, labels):
    name = "" if kind == "audacity" else "-a, b.wav"
    events = [Annotation(name, n + 0.125, n + 1.5, label) for n, label in enumerate(labels)]
    write_event_table(tmp_path / f"table{suffix}", events, kind, {name: AudioInfo(60, 16_000, 1)})
    table = read_event_table(tmp_path / f"table{suffix}")
    assert (table.format, [event[:4] for event in table.events]) == (
        kind,
        [event[:4] for event in events],
    )


def test_audacitys_frequency_lines_and_decimal_commas(tmp_path):
    table = read(tmp_path, "Dawn\n1,5\t2,5\tcall\n\\\t1000,0\t-1,0\n\n3\t4\n")
    assert table.events == [Annotation("", 1.5, 2.5, "call", low_hz=1000), Annotation("", 3, 4)]


def test_ravens_times_run_on_across_files(tmp_path):
    table = read(
        tmp_path,
        RAVEN + "Begin File\tFile Offset (s)\tWho\n1\tSpectrogram 1\t1\t61\t63\t2\tb.wav\t1\towl\n",
    )
    assert table.events == [Annotation("b.wav", 1, 3, "owl")]


def test_two_free_raven_columns_are_ambiguous(tmp_path):
    with pytest.raises(SedmetaError, match="Who, What may hold the labels"):
        read(tmp_path, RAVEN + "Who\tWhat\n1\tSpectrogram 1\t1\t1\t3\t2\towl\thoot\n")


def test_task5_has_a_column_for_each_class(tmp_path):
    table = read(tmp_path, "Audiofilename,Starttime,Endtime,A,B\na.wav,1,2,pos,UNK\n")
    assert [(event.label, event.status) for event in table.events] == [("A", "POS"), ("B", "UNK")]


@pytest.mark.parametrize(
    "text",
    [
        "sound_file,start_seconds,duration,species\na.wav,61.5,1.5,owl\n",
        "tape,Start (ms),End (ms),label\na.wav,61500,63000,owl\n",
        "file,start_sample,end_sample,sample_rate,class\na.wav,123000,126000,2000,owl\n",
        "file,begin,end,Annotation,Species\na.wav,1:01.5,01:03,,owl\n",
        "recording,path,start,end,label\n7,a.wav,61.5,63,owl\n",
        "Start (s),End (s),Scientific name,Common name,File\n61.5,63,Strix aluco,owl,a.wav\n",
        "Begin Time (s)\tDelta Time (s)\tBegin File\tCall (type)\n61.5\t1.5\ta.wav\towl\n",
    ],
)
def test_one_event_under_many_headers(tmp_path, text):
    assert read(tmp_path, text).events == [Annotation("a.wav", 61.5, 63, "owl")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,start,end,bird\na.wav,1,2,owl\n", "the column bird may hold the labels"),
        ("file,start,end,target\na.wav,1,2,7\n", "the column target may hold"),
        ("file,start,end,\na.wav,1,2,owl\n", "the column column 4 may hold"),
        (RAVEN + "Notes\n1\tSpectrogram 1\t1\t1\t3\t2\towl\n", "the column Notes may hold"),
        ("start,end,Annotation,Species\n1,2,song,owl\n3,4,song,jay\n", "Annotation, Species may"),
        ("start_sample,end_sample\n8000,16000\n", "counts samples"),
        ("Begin Time (s)\tEnd Time (s)\tBegin File\n1\t2\ta.wav\n61\t62\tb.wav\n", "File Offset"),
        ("Begin Time (s)\tEnd Time (s)\tFile Offset (s)\n1\t2\t1\n61\t62\t1\n", "Begin File"),
        ("Begin Time (s)\tEnd Time (s)\tHigh Freq (Hz)\n1.5\t2\t3,500\n", "3,500 is ambiguous"),
        ("1,5,2,5\n", "not an Audacity label"),
        ("von\tbis\twas\n1\t2\towl\n", "not an Audacity label"),
    ],
)
def test_what_is_in_doubt_is_refused(tmp_path, text, message):
    with pytest.raises(SedmetaError, match=message):
        read(tmp_path, text)


def test_columns_that_are_not_read_are_named(tmp_path):
    table = read(tmp_path, "start,end,Species,Call type,sex\n1,2,owl,hoot,m\n3,4,owl,bark,f\n")
    assert (table.labels, table.remarks[-1]) == (
        ["owl"],
        "these columns are not read: Call type, sex",
    )


def test_a_site_column_keeps_equal_names_apart(tmp_path):
    table = read(tmp_path, "site,file,start,end,label\nN,a.wav,1,2,x\nS,a.wav,1,2,x\n")
    assert table.files == ["N/a.wav", "S/a.wav"]


def test_raven_tables_joined_with_each_files_own_times(tmp_path):
    text = "Begin Time (s)\tEnd Time (s)\tBegin File\n1\t2\ta.wav\n9\t10\ta.wav\n4\t5\tb.wav\n"
    assert [event.onset for event in read(tmp_path, text).events] == [1, 9, 4]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("0.5 1.75 door creak\n", "door creak"),
        ('0.5\t1.75\t"chip" call\n', '"chip" call'),
        ("0.5\t1.75\tStrix aluco, Tawny Owl\t0.91\n", "Tawny Owl"),
        ('"0,5";"1,75";"start stop"\n', "start stop"),
    ],
)
def test_labels_without_a_header(tmp_path, text, label):
    assert [event[1:4] for event in read(tmp_path, text).events] == [(0.5, 1.75, label)]


def test_birdnets_row_for_an_empty_recording_is_no_event(tmp_path):
    header = "Begin Time (s)\tEnd Time (s)\tCommon Name\tSpecies Code\tConfidence\tBegin Path\n"
    table = read(tmp_path, header + "0\t3\tnocall\tnocall\t1.0\t/x/a.wav\n")
    assert (table.events, table.files) == ([], ["/x/a.wav"])


@pytest.mark.parametrize(
    ("label", "expected"),
    [("Q", "Endtime\n-a.wav,1,2\n"), ("owl", "Endtime,event_label\n-a.wav,1,2,owl\n")],
)
def test_task5_has_the_official_columns_unless_that_would_lose_a_label(tmp_path, label, expected):
    write_event_table(tmp_path / "out.csv", [Annotation("-a.wav", 1, 2, label, 0.9)], "task5")
    assert (tmp_path / "out.csv").read_text() == "Audiofilename,Starttime," + expected
