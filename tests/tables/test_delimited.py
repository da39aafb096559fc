import pytest

from sedmeta.core.errors import SedmetaError
from sedmeta.tables import delimited as tables


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = tables.read_table(path, {"event_label": ("label",), "onset": ()})
    return table.filled("event_label"), table.numbers("onset")[0]


@pytest.mark.parametrize(
    "content",
    [
        "event_label,onset\nNA,1.5\n鳥,2\n",
        "event_label\tonset\r\nNA\t1.5\r\n鳥\t2",
        "\ufeffEvent Label;ONSET\nNA;1,5\n鳥;2\n",
        "sep=;\nonset;label;\n1,5; NA ;\n;;\n\n2;鳥;\n",
        'CheckReport, spring\n\n,onset,"event_label",note\n0,"1,5",NA,"a, b"\n1,2e0,鳥\n',
        "label onset\nNA  1.5\nlabel onset\n鳥 2\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == (["NA", "鳥"], [1.5, 2])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        ("name,start\na,1\n", "no header with the columns event_label, onset"),
        ("label,onset\na,1,5\n", "line 2 has 3 cells"),
        ("label;onset\na;1,234\nb;2.5\n", "line 2: the onset 1,234 is ambiguous"),
        ("label,onset\n\na,nan\n", "line 3: the onset 'nan' is not a finite number"),
        ("label,onset\n,1\n", "line 2: the event_label is empty"),
        ("label,onset,onset\na,1,2\n", "two columns named onset"),
        ('label,onset\n"a,1\nb,2\nc,3\n', "quotation mark"),
        ("label,onset\né,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_gets_its_cause(tmp_path, content, message):
    with pytest.raises(SedmetaError, match=message):
        read(tmp_path, content)


def test_a_huge_table_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_TABLE_BYTES + 1)
    with pytest.raises(SedmetaError, match="the limit"):
        tables.read_table(tmp_path / "huge.csv", {"onset": ()})
