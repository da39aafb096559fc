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
        "The label and onset of each call\nlabel,onset\rNA,0:01.5\r鳥,00:00:02\r",
        'label,onset,note\nNA,1.5,"two\nshort\nlines"\n鳥,2,\n',
        "label\tonset\r\nNA\t1.5\r\n鳥\t2\r\n".encode("utf-16"),
        "label,onset\nNA\0\0,\uff11\uff0e\uff15\n鳥,2\n",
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
        ('label,onset\na,"1\n', "line 2: a quotation mark"),
        ('onset,label,note\n1,a,"faint\n2,b,5"\n3,c,\n', "line 2: a quotation mark"),
        ("label;onset\na;950\nb;1,020\n", "1,020 is ambiguous"),
        ("label;onset\na;12,5\nb;1.020\n", "1.020 is ambiguous"),
        ("label,onset\n-,(ms)\na,1\n", "line 2 is a row of units"),
        ("label,onset\na,1:75\n", "'1:75' is not a finite number"),
        ("a,1,2\nlabel,onset,offset\nb,3,4\n", "line 1 is a row above the header"),
        ("label,onset\nСоловей,1\n".encode("cp1251"), "Save it again as UTF-8"),  # noqa: RUF001
        (b"PK\3\4\x14\0\x81\x8d\x90", "Save it again as UTF-8"),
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


@pytest.mark.parametrize("label", ["é", "Flûtiste doré", "Rødhals", "Größe", "Pájaro niño"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_accents_as_excel_saves_them(tmp_path, label, encoding):
    content = ("label,onset\r\n" + f"{label},1\r\n" * 40).encode(encoding)
    assert set(read(tmp_path, content)[0]) == {label}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "2.5"], [1234.5, 2.5]),
        (["1.234,5", "1 234,5", "2,125"], [1234.5, 1234.5, 2.125]),
        (["1,500", "2,750"], [1.5, 2.75]),
        (["1:02:03.25", "75:00", "0:01,5"], [3723.25, 4500, 1.5]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, values):
    assert read(tmp_path, "label;onset\n" + "".join(f"a;{c}\n" for c in cells))[1] == values
