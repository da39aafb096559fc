import pytest

from sedmeta.corpora.clips.layouts import read_clip_corpus, recognise
from tests.generated import write_sound


@pytest.mark.parametrize(
    "layout", ["esc50", "nsynth", "urbansound8k", "dcase_task5", "folders", "desed", "recordings"]
)
def test_check_recognises_each_layout(sedmeta, corpus, layout):
    outcome = sedmeta("check", corpus(layout))
    assert (outcome.status, outcome.out.split()[:2]) == (0, ["layout", layout])


def test_nsynth_pools_its_parts_by_instrument(corpus):
    by_class = read_clip_corpus(corpus("nsynth"), "nsynth").by_class()
    assert {clip.source for clip in by_class["synth_lead_synthetic_90"]} == {"60", "61", "62", "63"}


def test_task5_keeps_equal_codes_of_two_subsets_apart(corpus):
    by_class = read_clip_corpus(corpus("dcase_task5"), "dcase_task5").by_class()
    assert len(by_class) == 36
    assert [clip.start for clip in by_class["HT/c_1"]] == [1.5, 2, 2.5]


def test_a_table_of_file_and_label(tmp_path):
    for name in ("a.wav", "sub/b.wav"):
        write_sound(tmp_path / name)
    (tmp_path / "Labels.csv").write_text("Class;File\nDog;a.wav\ndog;sub\\b.wav\n")
    assert recognise(tmp_path) == "table"
    assert [clip.path.name for clip in read_clip_corpus(tmp_path, "table").by_class()["Dog"]] == [
        "a.wav",
        "b.wav",
    ]
