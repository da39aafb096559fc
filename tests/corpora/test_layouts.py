import pytest

from sedmeta.core.errors import SedmetaError
from sedmeta.corpora.clips.layouts import read_clip_corpus, recognise
from sedmeta.corpora.detection.corpus import read_detection_corpus
from sedmeta.corpora.detection.layouts import find_sources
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


def test_a_clip_table_made_elsewhere(tmp_path):
    write_sound(tmp_path / "audio/a.wav")
    write_sound(tmp_path / "audio/b.wav")
    (tmp_path / "labels.csv").write_text("path,species,fold\nD:\\May\\a.wav,owl,1\nb,jay,2\n")
    corpus = read_clip_corpus(tmp_path, "table")
    assert [clip.path for clip in corpus.clips] == sorted(tmp_path.glob("audio/*"))
    assert "not read: fold" in corpus.notes[0]


def test_numbers_that_a_spreadsheet_dressed_up_still_name_folds_and_sources(tmp_path):
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/UrbanSound8K.csv").write_text(
        "slice_file_name;fsID;fold;class\na.wav;101,415;1.0;dog\nb.wav;101415.0;1;dog\n"
    )
    clips = read_clip_corpus(tmp_path, "urbansound8k").clips
    assert {(clip.path.parent.name, clip.source) for clip in clips} == {("fold1", "101415")}


def read_parts(root):
    notes = []
    corpus = read_detection_corpus(find_sources(root, "recordings", {}), notes.append)
    return corpus, " ".join(notes)


@pytest.mark.parametrize(
    ("audio", "tables"),
    [
        ("strong", "strong"),
        ("strong/audio", "strong/labels"),
        ("strong", "strong_labels"),
        ("strong", "annotations/strong"),
        (".", "."),
        ("audio", "labels"),
    ],
)
def test_a_table_for_each_recording(sedmeta, tmp_path, audio, tables):
    texts = {
        "a.txt": "0.1\t0.2\towl\n",
        "b.Table.1.selections.txt": "Begin Time (s)\tEnd Time (s)\tBird\n0.1\t0.3\tjay\n",
        "b.Table.2.selections.txt": "Begin Time (s)\tEnd Time (s)\tBird\n0.1\t0.2\towl\n",
        "c.csv": "start_sample,end_sample,label\n800,1600,owl\n",
        "quiet.txt": "",
        "gone.txt": "0.1\t0.2\towl\n",
        "CONFIG.TXT": "Gain : Medium\n",
    }
    for seed, name in enumerate(["a", "b", "c", "quiet", "unmarked"]):
        write_sound(tmp_path / audio / f"{name}.wav", seed=seed, rate=8000)
    (tmp_path / tables).mkdir(parents=True, exist_ok=True)
    (tmp_path / tables / "run").mkdir()
    for name, text in (texts | {"run/run.json": "{}", "run/metrics.csv": "a,b\n1,2\n"}).items():
        (tmp_path / tables / name).write_text(text)
    corpus, notes = read_parts(tmp_path)
    assert {r.path.stem: r.events for r in corpus.parts["strong"]} == {
        "a": [(1, 0.1, 0.2)],
        "b": [(0, 0.1, 0.3), (1, 0.1, 0.2)],
        "c": [(1, 0.1, 0.2)],
        "quiet": [],
    }
    assert all(word in notes for word in ("unmarked.wav", "gone", "CONFIG.TXT"))
    assert sedmeta("check", tmp_path).out.split()[:2] == ["layout", "recordings"]


@pytest.mark.parametrize(
    ("table", "text", "message"),
    [
        ("strong.tsv", "file\tstart\tend\tlabel\na.wav\t0\t250\towl\n", "milliseconds"),
        ("strong/a.txt", "0.1\t0.2\towl\n7\t8\towl\n", "past the end of a.wav"),
        ("strong/a.txt", "Owl at the start\n", "no header"),
    ],
)
def test_marks_that_do_not_fit_their_recording_are_refused(tmp_path, table, text, message):
    write_sound(tmp_path / "strong/a.wav")
    (tmp_path / table).write_text(text)
    with pytest.raises(SedmetaError, match=message):
        read_parts(tmp_path)
