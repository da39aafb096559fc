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
