import pytest

from sedmeta.tables.formats.tags import read_tags


@pytest.mark.parametrize(
    "text",
    [
        "filename\tevent_labels\na.wav\tBee, wasp,dog\nb.wav\t\n",
        'file,label\na.wav,"Bee, wasp"\na.wav,dog\nb.wav,\n',
        "file;tags\na.wav;['Bee, wasp', 'dog']\nb.wav;[]\n",
        "path;label1;label2\na.wav;Bee, wasp;dog\nb.wav;;\n",
    ],
)
def test_ways_to_list_a_files_labels(tmp_path, text):
    (tmp_path / "weak.csv").write_text(text)
    tags = read_tags(tmp_path / "weak.csv", print, ["Bee, wasp"])
    assert tags == {"a.wav": {"Bee, wasp": 1, "dog": 1}, "b.wav": {}}
