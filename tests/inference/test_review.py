import base64
import io
import json
import re

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import sedmeta as package
from sedmeta.inference.review.sampling import Strata
from sedmeta.tables.events import Annotation


def write_burst(path, rate, onset, length, hertz, channel=1, channels=1):
    times = np.arange(round((onset + length + 0.5) * rate)) / rate
    samples = 0.002 * np.random.default_rng(0).normal(size=(len(times), channels))
    phase = ((times - onset) / length).clip(0, 1)
    samples[:, channel - 1] += 0.5 * np.sin(np.pi * phase) ** 2 * np.sin(2 * np.pi * hertz * times)
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, rate)


def content(page, name):
    return re.search(f'id="{name}">(.*?)</script>', page.read_text())[1]


def shown(page):
    return json.loads(content(page, "review"))["events"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("north/a.wav", "south/a.wav", "south/b.flac"):
        write_burst(tmp_path / name, 8000, 1, 0.2, 1000)
    return tmp_path


@pytest.mark.parametrize("has_band", [False, True])
@pytest.mark.parametrize(
    ("rate", "onset", "length", "hertz", "slowed"),
    [
        (384_000, 0.5, 0.0002, 130_000, 20),
        (250_000, 0.01, 0.005, 40_000, 10),
        (44_100, 0, 0.3, 3000, 1),
        (8000, 30, 90, 900, 1),
        (1000, 100, 20, 25, 0.1),
        (1000, 1, 0.8, 80, 1),
    ],
)
def test_an_event_is_seen_in_its_box_and_heard(home, rate, onset, length, hertz, slowed, has_band):
    write_burst(home / "x.wav", rate, onset, length, hertz, channel=3, channels=3)
    band = f"{0.8 * hertz},{1.2 * hertz}" if has_band else ","
    rows = f"onset,offset,channel,low_hz,high_hz\n{onset},{onset + length},3,{band}\n"
    (home / "x.csv").write_text(rows)
    assert not package.review("x.csv", "x.wav").failures
    (event,) = shown(page := home / "review.html")
    picture, sound = (
        io.BytesIO(base64.b64decode(content(page, name))) for name in ("picture-0", "sound-0")
    )
    shades = np.array(Image.open(picture))
    down, across = (np.argwhere(shades > 235).mean(0) + 0.5) / shades.shape
    assert np.interp(across, [0, 1], event["seen"]) == pytest.approx(
        onset + length / 2, abs=0.04 * length
    )
    assert event["top"] * (1 - down) ** event["warp"] == pytest.approx(hertz, rel=0.04)
    samples, played_rate = soundfile.read(sound)
    pitch = np.abs(np.fft.rfft(samples)).argmax() * played_rate / len(samples)
    assert (event["slowed"], pitch) == (slowed, pytest.approx(hertz / slowed, rel=0.02))
    middle = np.average(np.arange(len(samples)), weights=samples**4) / played_rate / slowed
    assert event["heard"][0] + middle == pytest.approx(onset + length / 2, abs=0.04 * length)


@pytest.mark.parametrize(
    ("name", "text", "file"),
    [
        ("b.txt", "1\t1.2\towl\n", "b.flac"),
        ("b.txt", "start_sample,end_sample\n8000,9600\n", "b.flac"),
        ("x.csv", "Audiofilename,Starttime,Endtime,Q\nb.wav,1,1.2,POS\nb.wav,0,1,NEG\n", "b.wav"),
        (
            "x.txt",
            "Begin Time (s),End Time (s),Begin Path,File Offset (s)\n9,9.2,D:\\south\\b.flac,1",
            "D:\\south\\b.flac",
        ),
    ],
)
def test_any_tools_table_finds_its_recording(home, name, text, file):
    (home / name).write_text(text)
    outcome = package.review(name, "south")
    assert [event[:3] for event in outcome.rows] == [(file, 1, pytest.approx(1.2))]
    assert outcome.finished == [(file, home / "south/b.flac")]


def test_a_folder_of_tables_keeps_sites_apart(home):
    for site, onset in (("north", 0.5), ("south", 1)):
        (home / site / "a.txt").write_text(f"{onset}\t1.2\towl\n")
    assert sorted(event[:2] for event in package.review(".", ".").rows) == [
        ("north/a.wav", 0.5),
        ("south/a.wav", 1),
    ]


def test_what_cannot_be_shown_is_named_and_the_rest_is(sedmeta, home):
    (home / "south/bad.wav").write_text("not audio")
    rows = (
        f"{name},{t},{t + 0.1}\n"
        for name, t in zip([*"aab", "bad", "gone"], [0, 2, 1, 1, 1], strict=True)
    )
    (home / "x.csv").write_text(f"file,onset,offset\n{''.join(rows)}")
    outcome = sedmeta("review", "x.csv", "south")
    assert outcome.status == 1 and len(shown(home / "review.html")) == 2
    for told in ("unreviewed (gone)", "bad.wav cannot be read", "ends before the event at 2 s"):
        assert told in outcome.err


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("b.flac,1,2,owl", ["--out=mine.html"], "--overwrite"),
        ("b.flac,1,2,owl", ["--out=x.csv", "--overwrite"], "End it in .html"),
        ("b.flac,1,2,owl", ["--sample=0"], "between 1 and 2000"),
        ("b.flac,1,2,owl", ["--labels=owls"], "Did you mean owl"),
        ("b.flac,1000,1200,owl", [], "milliseconds"),
        ("c.wav,1,2,owl", [], "names c.wav"),
        ("b.flac,,,", [], "no events"),
    ],
)
def test_what_is_refused(sedmeta, home, rows, options, message):
    (home / "x.csv").write_text(f"file,onset,offset,label\n{rows}\n")
    (home / "mine.html").touch()
    assert message in sedmeta("review", "x.csv", "south", *options).refusal
    assert not (home / "review.html").exists()


def test_a_second_page_samples_the_chosen_labels_unjudged_events(home):
    rows = (f"b.flac,{n / 10},1.2,{'ab'[n % 2]},{'right' * (n < 6)}\n" for n in range(10))
    (home / "x.csv").write_text(f"file,onset,offset,label,verdict\n{''.join(rows)}")
    rows = package.review("x.csv", "south", sample=3, labels=["B"]).rows
    assert sorted(event.onset for event in rows) == [0.7, 0.9]


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(-100, 100)), min_size=1, max_size=200),
    st.sampled_from([100, 1, 1e6]),
    st.integers(1, 100),
)
def test_a_sample_is_spread_evenly_over_round_thresholds(rows, scale, size):
    events = [Annotation("", 0, 1, label, level / scale) for label, level in rows]
    strata = Strata.of(events, size)
    assert len(strata.thresholds) <= 11
    for number, threshold in enumerate(strata.thresholds):
        assert (strata.bin >= number).tolist() == [e.confidence >= threshold for e in events]
    drawn = strata.drawn(np.arange(len(events)), size)
    assert len(set(drawn)) == min(size, len(events))
    cells = 2 * strata.bin + strata.label * strata.by_label
    taken, sizes = np.bincount(cells[drawn], minlength=30), np.bincount(cells, minlength=30)
    assert (taken >= np.minimum(sizes, taken.max() - 1)).all()
