import pytest

from sedmeta.core.errors import SedmetaError
from sedmeta.tables.names import ClipIndex, distinct_labels

NAMES = ["north/0600.wav", "south/0600.wav", "south/0700.wav", "pond.wav", "pond.flac", "x/y/z.wav"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        (r"D:\Survey\North\0600.WAV", "north/0600.wav"),
        ("0700", "south/0700.wav"),
        (r"C:\May\0700.wav", "south/0700.wav"),
        ("audio/pond.flac", "pond.flac"),
        ("west/0700.wav", None),
        ("/survey/north/0700.wav", None),
        ("/x/other/z.wav", None),
    ],
)
def test_a_name_finds_its_own_recording_or_none(name, meant):
    position = ClipIndex(NAMES).find(name)
    assert (None if position is None else NAMES[position]) == meant


def test_a_name_that_two_sites_share_is_refused():
    with pytest.raises(SedmetaError, match="could mean any of north"):
        ClipIndex(NAMES).find("0600.wav")


def test_two_sites_never_land_on_one_recording():
    with pytest.raises(SedmetaError, match="only one recording"):
        ClipIndex(["0600.wav"]).find_all(["north/0600.wav", "south/0600.wav"], "table", print)


def test_spellings_of_a_label_are_one_class():
    assert distinct_labels(["Tawny owl", "tawny_owl", "Tawny\xa0owl", "TAWNY OWL."]) == [
        "Tawny owl"
    ]
